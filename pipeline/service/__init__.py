"""What `recurra up` runs: the job API with its worker, the MLflow UI and the model server."""
