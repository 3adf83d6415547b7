# Each takes jobs from the queue, one at a time.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 30 # It hands its jobs back within 15.
      shareProcessNamespace: true # So that process 1 reaps what a killed job leaves.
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
        - name: worker
          image: recurra
          # Below the pod's limit, so that a job that is too large fails and the worker lives.
          args: [worker, --max-job-memory, "7"]
          env:
            - {name: RECURRA_DATABASE_URL, value: "postgresql://recurra@postgres/recurra"}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: recurra, key: POSTGRES_PASSWORD}
            - {name: MLFLOW_TRACKING_URI, value: "http://recurra:5000"}
            - name: MLFLOW_TRACKING_TOKEN
              valueFrom:
                secretKeyRef: {name: recurra, key: RECURRA_TOKEN}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            # None on CPU: a job has a thread for each core that it sees, whatever its quota.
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
