# A training run on Kubernetes, for KubeRay 1.6 or later. docs/cluster.md has the commands.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sparring-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sparring
spec:
  # A retry, on a new cluster, finds that the run exists, and resumes it.
  # For a GPU learner, add `num_learners=1 device=cuda` after the time.
  entrypoint: sparring train chess --auto-resume --address auto --workers 8 time=2h
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    env_vars:
      OMP_NUM_THREADS: "4"             # for the driver, which learns. Workers keep to one
      RAY_JOB_STOP_WAIT_TIME_S: "300"  # to save in
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes the token, and keeps it in a Secret
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: &image sparring:0.2.0  # as you have pushed it
              envFrom:  # MLFLOW_TRACKING_URI, and any variables of an S3 store
                - secretRef: {name: sparring-mlflow, optional: true}
              resources:
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: runs, mountPath: /data}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: sparring-runs}
    workerGroupSpecs:
      - groupName: runners
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: runners
                image: *image
                resources:
                  limits: {cpu: "4", memory: 6Gi}
      - groupName: learner  # which the autoscaler starts only if the command asks for a GPU
        replicas: 0
        minReplicas: 0
        maxReplicas: 1
        rayStartParams: {num-cpus: "0"}
        template:
          spec:
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: learner
                image: *image
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
