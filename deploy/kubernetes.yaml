# A consumer with a standby, and two servers. Kafka and Redis are yours; see docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamrec
data:
  STREAMREC_KAFKA: kafka:9092
  STREAMREC_TOPIC: events
  STREAMREC_NAMESPACE: streamrec
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamrec-consumer
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: consumer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: consumer }
    spec:
      # Service links would add STREAMREC_* variables, which are read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 256Mi } }
      containers:
        - name: consumer
          image: streamrec:0.3.0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
          args: [consume]
          envFrom:
            - configMapRef: { name: streamrec }
            - secretRef: { name: streamrec-connections }
          env:
            - { name: STREAMREC_METRICS_HOST, value: 0.0.0.0 }
            - { name: STREAMREC_METRICS_PORT, value: "9100" }
          ports:
            - { name: metrics, containerPort: 9100 }
          startupProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamrec-server
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: server }
    spec:
      # Service links would add STREAMREC_* variables, which are read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 256Mi } }
      containers:
        - name: server
          image: streamrec:0.3.0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
          args: [serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
          envFrom:
            - configMapRef: { name: streamrec }
            - secretRef: { name: streamrec-connections }
            - secretRef: { name: streamrec-keys }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Requests still arrive until every node has dropped the pod from the Service.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            # Each worker may cache 400 MB of rows.
            requests: { cpu: "1", memory: 1536Mi }
            limits: { cpu: "2", memory: 1536Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: streamrec
spec:
  selector: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: server }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamrec-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: streamrec, app.kubernetes.io/component: server }
