"""The daemon behind `outlane run`. Start reading at `loop.py`."""
