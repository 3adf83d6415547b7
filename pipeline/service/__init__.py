"""What `recurra up` runs: the job API, the worker, the MLflow UI and the model server."""
