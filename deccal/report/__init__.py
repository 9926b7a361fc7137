"""An audit's findings, and the ways to show them: text, tables, plots and a page."""
