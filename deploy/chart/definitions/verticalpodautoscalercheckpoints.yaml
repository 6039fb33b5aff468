# Generated from vpa-api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
  name: verticalpodautoscalercheckpoints.autoscaling.k8s.io
spec:
  group: autoscaling.k8s.io
  names:
    kind: VerticalPodAutoscalerCheckpoint
    listKind: VerticalPodAutoscalerCheckpointList
    plural: verticalpodautoscalercheckpoints
    shortNames:
    - vpacheckpoint
    singular: verticalpodautoscalercheckpoint
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: The saved usage history of one container of a VerticalPodAutoscaler.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Whose history this is.
            properties:
              containerName:
                description: The name of the container.
                type: string
              vpaObjectName:
                description: The name of the VerticalPodAutoscaler, in the same namespace.
                type: string
            type: object
          status:
            description: The usage history of one container name.
            properties:
              cpuHistogram:
                description: CPU usage in cores, one entry a sample.
                properties:
                  bucketWeights:
                    description: Relative weights by bucket index. Empty buckets are left out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    description: The time at which a sample has its nominal weight.
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    description: The true sum of the weights, to which bucketWeights are scaled on loading.
                    type: number
                type: object
              firstSampleStart:
                description: The time of the oldest CPU sample.
                format: date-time
                nullable: true
                type: string
              lastSampleStart:
                description: The time of the newest CPU sample.
                format: date-time
                nullable: true
                type: string
              lastUpdateTime:
                description: When this checkpoint was written.
                format: date-time
                nullable: true
                type: string
              memoryHistogram:
                description: Memory usage in bytes, one peak for each pod and aggregation interval.
                properties:
                  bucketWeights:
                    description: Relative weights by bucket index. Empty buckets are left out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    description: The time at which a sample has its nominal weight.
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    description: The true sum of the weights, to which bucketWeights are scaled on loading.
                    type: number
                type: object
              totalSamplesCount:
                description: How many CPU samples have been taken.
                type: integer
              version:
                description: The format of the histograms.
                type: string
            type: object
        type: object
    served: true
    storage: true
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The saved usage history of one container of a VerticalPodAutoscaler.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Whose history this is.
            properties:
              containerName:
                description: The name of the container.
                type: string
              vpaObjectName:
                description: The name of the VerticalPodAutoscaler, in the same namespace.
                type: string
            type: object
          status:
            description: The usage history of one container name.
            properties:
              cpuHistogram:
                description: CPU usage in cores, one entry a sample.
                properties:
                  bucketWeights:
                    description: Relative weights by bucket index. Empty buckets are left out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    description: The time at which a sample has its nominal weight.
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    description: The true sum of the weights, to which bucketWeights are scaled on loading.
                    type: number
                type: object
              firstSampleStart:
                description: The time of the oldest CPU sample.
                format: date-time
                nullable: true
                type: string
              lastSampleStart:
                description: The time of the newest CPU sample.
                format: date-time
                nullable: true
                type: string
              lastUpdateTime:
                description: When this checkpoint was written.
                format: date-time
                nullable: true
                type: string
              memoryHistogram:
                description: Memory usage in bytes, one peak for each pod and aggregation interval.
                properties:
                  bucketWeights:
                    description: Relative weights by bucket index. Empty buckets are left out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    description: The time at which a sample has its nominal weight.
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    description: The true sum of the weights, to which bucketWeights are scaled on loading.
                    type: number
                type: object
              totalSamplesCount:
                description: How many CPU samples have been taken.
                type: integer
              version:
                description: The format of the histograms.
                type: string
            type: object
        type: object
    served: false
    storage: false
