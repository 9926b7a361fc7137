"""Is a forecaster still keeping its promise? A test that may be looked at after every period."""
