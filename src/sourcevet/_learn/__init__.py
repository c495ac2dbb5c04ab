"""Train on the vetted rows, and bound the error of the model."""
