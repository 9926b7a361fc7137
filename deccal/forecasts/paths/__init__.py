"""How do errors move together along a path: the rows of one series and origin?"""
