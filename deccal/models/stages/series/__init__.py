"""Each series' own centre, spread and shape, as far as its rows justify."""
