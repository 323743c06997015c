"""The models' scoring, in NumPy alone: arrays in, arrays out."""
