"""From a trained model to answers: export, its check, the repository and the server."""
