"""How the errors of a path, the rows of one series and origin, move together."""
