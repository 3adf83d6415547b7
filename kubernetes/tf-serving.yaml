# Stock TF Serving, on the models that the service publishes.
apiVersion: v1
kind: Service
metadata: {name: tf-serving}
spec:
  selector: {app: tf-serving}
  ports:
    - {name: rest, port: 8501}
    - {name: grpc, port: 8500}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tf-serving}
spec:
  replicas: 1
  selector:
    matchLabels: {app: tf-serving}
  template:
    metadata:
      labels: {app: tf-serving}
    spec:
      shareProcessNamespace: true # It handles no signal, so as process 1 it would ignore SIGTERM.
      nodeSelector: {kubernetes.io/arch: amd64}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Or Kubernetes would make the missing subPath itself, owned by root.
        - name: wait-for-models
          image: &image tensorflow/serving:2.20.0
          command: [sh, -c, "until [ -f /var/lib/recurra/models/models.config ]; do sleep 2; done"]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/recurra, readOnly: true}
      containers:
        - name: tf-serving
          image: *image
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_config_file=/var/lib/recurra/models/models.config
            - --model_config_file_poll_wait_seconds=1
            - --allow_version_labels_for_unavailable_models
          env:
            - {name: NO_GCE_CHECK, value: "true"}
          ports: [{containerPort: 8501}, {containerPort: 8500}]
          # Its ports open once every model is loaded.
          readinessProbe:
            tcpSocket: {port: 8501}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext: *confined
          volumeMounts:
            # At the same path, which models.config names.
            - {name: home, subPath: models, mountPath: /var/lib/recurra/models, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: home}}
        - {name: scratch, emptyDir: {}}
