# Routes a support ticket to a team. The 60 tickets are made up: model-written and model-labelled.
name: tickets
task: classify
data:
  train: tickets.csv
  input: text
  target: team
