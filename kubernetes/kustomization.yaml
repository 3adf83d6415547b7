# Everything but training.yaml, which is applied once for each model. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recurra
resources:
  - namespace.yaml
  - network.yaml
  - volumes.yaml
  - postgres.yaml
  - service.yaml
  - workers.yaml
  - tf-serving.yaml
# Name the images that you have built and pushed.
images:
  - {name: recurra, newName: registry.example.com/recurra, newTag: 0.1.0}
  - {name: recurra-gpu, newName: registry.example.com/recurra, newTag: 0.1.0-gpu}
# For a GPU in each worker:
# patches: [{path: gpu.yaml}]
