"""The steps from a Hugging Face repository to a model and its example inputs."""
