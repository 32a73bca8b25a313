"""The parts of `outlane demo`: real data, and a whole pipeline in one process."""
