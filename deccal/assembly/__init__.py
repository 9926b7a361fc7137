"""From names to working parts: the registry, plugin discovery, config, and the check that parts fit."""
