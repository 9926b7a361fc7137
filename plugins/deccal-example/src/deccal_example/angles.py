import numpy as np

from deccal.protocols import Array, Atoms, Domain, KindDefaults, Support, read_numbers

TURN = 360.0
HARMONICS = np.arange(1, 7)


class Angles:
    """Directions in degrees, where 359 is next to 1."""

    name = "angle"
    plural = "angles"
    score_name = "harmonic score"
    has_size = False
    is_vector = False

    def defaults(self) -> KindDefaults:
        return KindDefaults({"feature_map": "periodic", "start": "as-given"}, panel=["heading"])

    def read(self, outcomes: object, domain: Domain, /) -> Array:
        return read_numbers(outcomes, domain) % TURN

    def score(self, forecast: Atoms, outcomes: Array, unit: Array, /) -> Array:
        """Σₘ |E exp(imX) − exp(imy)|² / m², which is proper because it is a squared error."""
        waves = np.exp(1j * HARMONICS * np.radians(forecast.outcomes()))  # (1 or n, k, harmonics)
        expected = (forecast.weights[:, None] @ waves)[:, 0]
        errors = expected - np.exp(1j * HARMONICS * np.radians(outcomes))
        return np.asarray((np.abs(errors) ** 2 / HARMONICS**2).sum(axis=1))

    def possible(self, atoms: Atoms, support: Support | None, /) -> Atoms:
        return Atoms.plain(atoms.kind, atoms.outcomes() % TURN, atoms.weights)
