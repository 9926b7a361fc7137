"""How do the defaults use the paper's loop? Screen the rows, choose a start, stop the rounds, gate."""
