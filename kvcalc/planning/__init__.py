"""One plan, the search over layouts, and advice."""
