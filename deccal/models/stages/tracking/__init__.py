"""What has changed since the fit? The tracker's recent states, and the rows that it has had."""
