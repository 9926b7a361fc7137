"""The standard stages of a model. Each is one feature, whole, behind `deccal.protocols.Stage`."""
