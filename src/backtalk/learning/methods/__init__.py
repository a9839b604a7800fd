"""The methods that learn from logged feedback. `learning.registry` lists them."""
