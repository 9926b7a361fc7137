"""How is a result shown?

Each report builds a `Document` in its own `*_document` module. `terminal` and `page` render any document.
"""
