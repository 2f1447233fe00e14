"""`lanewise explore`: source, PTX, SASS and bits side by side. `api.py` is the way in."""
