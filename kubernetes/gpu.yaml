# A patch that gives each worker a GPU. kustomization.yaml turns it on.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  # A new pod would wait for ever for a GPU that an old one holds.
  strategy: {type: Recreate}
  template:
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: worker
          image: recurra-gpu
          resources:
            limits: {nvidia.com/gpu: 1}
