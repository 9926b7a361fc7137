"""Does a forecast keep its promise? Audits, monitors, and the statistics that say whether a difference is real."""
