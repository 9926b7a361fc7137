"""The values that flow through deccal: outcomes, weighted outcomes and losses."""
