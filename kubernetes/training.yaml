# One model, trained by several pods together. Set the image and the job file, and apply this alone.
# TensorFlow's port has no login, and runs any graph that it is sent.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: train, namespace: recurra}
spec:
  podSelector:
    matchLabels: {app: train}
  ingress:
    # On any port, as NCCL picks its own.
    - from:
        - podSelector:
            matchLabels: {app: train}
---
# Gives each pod the name train-INDEX.train.
apiVersion: v1
kind: Service
metadata: {name: train, namespace: recurra}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: train}
  ports: [{name: tensorflow, port: 2222}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: recurra}
spec:
  completionMode: Indexed
  # Both are the number of addresses in TF_CONFIG.
  completions: 2
  parallelism: 2
  # When one pod dies they all fail, and each counts.
  backoffLimit: 10
  podFailurePolicy:
    rules:
      # The job file or the data is wrong.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels: {app: train}
    spec:
      subdomain: train
      restartPolicy: Never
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
      containers:
        - name: train
          image: registry.example.com/recurra:0.1.0
          args: [train, /data/tickets.yaml]
          env:
            # Kubernetes adds JOB_COMPLETION_INDEX last, too late for TF_CONFIG to refer to it.
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["train-0.train:2222", "train-1.train:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
            - {name: MLFLOW_TRACKING_URI, value: "http://recurra:5000"}
            - name: MLFLOW_TRACKING_TOKEN
              valueFrom:
                secretKeyRef: {name: recurra, key: RECURRA_TOKEN}
          ports: [{containerPort: 2222}]
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/recurra}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: scratch, mountPath: /home/recurra}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: home}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: scratch, emptyDir: {}}
