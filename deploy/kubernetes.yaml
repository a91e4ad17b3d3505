# Two APIs and two workers, on PostgreSQL and S3. Build and push the image, name it below, and then:
#
#   kubectl create secret generic svm --from-env-file svm.env
#   kubectl apply --filename deploy/kubernetes.yaml
#
# svm.env sets SVM_API_KEY, SVM_DATABASE_URL, SVM_ARTIFACT_URL and the AWS_ variables.
apiVersion: v1
kind: Service
metadata: {name: svm}
spec:
  selector: {app: svm-api}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: svm-api}
spec:
  replicas: 2
  selector: {matchLabels: {app: svm-api}}
  template:
    metadata: {labels: {app: svm-api}}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35  # the pause before the stop, and SVM_DRAIN_SECONDS
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: registry.example.com/svm-service:latest
          args: [svm-service, serve, --workers, "0"]
          envFrom: [{secretRef: {name: svm}}]
          env:
            - {name: SVM_MODEL_CACHE_MB, value: "1024"}
            - {name: SVM_MAX_JOB_MEMORY_MB, value: "6000"}  # as for the workers, to refuse at once
          ports: [{containerPort: 8000}]
          startupProbe: {httpGet: {path: /readyz, port: 8000}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 100}
          # Not /readyz: without the database, every pod would leave the Service while it can still predict.
          readinessProbe: {httpGet: {path: /healthz, port: 8000}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: 8000}, timeoutSeconds: 5, failureThreshold: 6}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}  # until traffic has moved elsewhere
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 3Gi, ephemeral-storage: 16Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      # On disk. With `medium: Memory`, spooled bodies and replies would count as memory.
      volumes: [{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: svm-worker}
spec:
  replicas: 2
  selector: {matchLabels: {app: svm-worker}}
  template:
    metadata: {labels: {app: svm-worker}}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: registry.example.com/svm-service:latest
          args: [svm-service, worker, --health-port, "8000"]
          envFrom: [{secretRef: {name: svm}}]
          env: [{name: SVM_MAX_JOB_MEMORY_MB, value: "6000"}]
          startupProbe: {httpGet: {path: /readyz, port: 8000}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 100}
          readinessProbe: {httpGet: {path: /readyz, port: 8000}, timeoutSeconds: 3}
          # Not /readyz: a restart during an outage of the database would throw the running job away.
          livenessProbe: {httpGet: {path: /healthz, port: 8000}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi, ephemeral-storage: 16Gi}  # a job takes a thread for each CPU
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      volumes: [{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}]
