"""What would it have cost to decide with a model that was fitted and updated as history went by?"""
