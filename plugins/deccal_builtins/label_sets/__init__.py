"""Label sets: the kind of outcome, and the components that serve it.

An atom of this kind is each label's probability, with the labels independent. So a raw forecast is one atom, a set
is an atom of zeros and ones, and a calibrated forecast is a mixture of both. Losses see only sets: see `scenarios`.
"""
