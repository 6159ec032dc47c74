"""Run a training command as a local process or a Hugging Face Job."""
