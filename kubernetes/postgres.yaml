# The job queue, and MLflow's runs and registry.
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  clusterIP: None
  selector: {app: postgres}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  replicas: 1
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # The image's own.
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:15-bookworm
          env:
            - {name: POSTGRES_USER, value: recurra}
            - {name: POSTGRES_DB, value: recurra}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: recurra, key: POSTGRES_PASSWORD}
            # PostgreSQL must own its folder, and root owns the top of a volume.
            - {name: PGDATA, value: /var/lib/postgresql/data/recurra}
          ports: [{containerPort: 5432}]
          readinessProbe:
            # Over TCP, since the server that sets up a new database listens on a socket file alone.
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=recurra]
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
            - {name: scratch, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: database}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
