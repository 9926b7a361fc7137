"""Rounds that are aimed at the promises made to particular decision makers."""
