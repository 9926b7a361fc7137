"""The repair of a tail that held-out rows show to be too thin."""
