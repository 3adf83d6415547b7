# The job API, MLflow and our model server.
apiVersion: v1
kind: Service
metadata: {name: recurra}
spec:
  selector: {app: recurra}
  ports:
    - {name: jobs, port: 8000}
    - {name: mlflow, port: 5000}
    - {name: rest, port: 8501}
    - {name: grpc, port: 8500}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recurra}
spec:
  # A home takes one `up` at a time.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: recurra}
  template:
    metadata:
      labels: {app: recurra}
    spec:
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
        - name: recurra
          image: recurra
          args: [up, --host, 0.0.0.0, --jobs, "0", --data-dir, /data]
          env:
            - name: RECURRA_TOKEN
              valueFrom:
                secretKeyRef: {name: recurra, key: RECURRA_TOKEN}
            - {name: RECURRA_DATABASE_URL, value: "postgresql://recurra@postgres/recurra"}
            - {name: MLFLOW_TRACKING_URI, value: "postgresql+psycopg://recurra@postgres/recurra"}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: recurra, key: POSTGRES_PASSWORD}
          ports:
            - {containerPort: 8000}
            - {containerPort: 5000}
            - {containerPort: 8501}
            - {containerPort: 8500}
          # Not /health, which fails without a worker, while a worker needs this pod's MLflow.
          # There is no liveness probe, as `up` starts again any server that ends.
          readinessProbe:
            tcpSocket: {port: 8000}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/recurra}
            - {name: data, mountPath: /data} # Writable here alone, for `kubectl cp`.
            - {name: scratch, mountPath: /tmp}
            - {name: scratch, mountPath: /home/recurra}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: home}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: scratch, emptyDir: {}}
