# Generated from vpa-api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
  name: verticalpodautoscalers.autoscaling.k8s.io
spec:
  group: autoscaling.k8s.io
  names:
    kind: VerticalPodAutoscaler
    listKind: VerticalPodAutoscalerList
    plural: verticalpodautoscalers
    shortNames:
    - vpa
    singular: verticalpodautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.updatePolicy.updateMode
      name: Mode
      type: string
    - jsonPath: .status.recommendation.containerRecommendations[0].target.cpu
      name: CPU
      type: string
    - jsonPath: .status.recommendation.containerRecommendations[0].target.memory
      name: Mem
      type: string
    - jsonPath: .status.conditions[?(@.type=='RecommendationProvided')].status
      name: Provided
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.updatePolicy.minReplicas
      name: MinReplicas
      priority: 1
      type: integer
    - jsonPath: .spec.updatePolicy.evictAfterOOMSeconds
      name: OOMSeconds
      priority: 1
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        description: Keeps the CPU and memory requests of a workload's containers in step with what they use.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which workload to size, and within what rules.
            properties:
              recommenders:
                description: The recommender that serves this object. At most one; if none, the one named "default".
                items:
                  properties:
                    name:
                      description: The value of that recommender's --recommender-name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              resourcePolicy:
                description: Bounds and choices for single containers.
                properties:
                  containerPolicies:
                    description: A container follows the entry that names it, or else the entry named "*". Entries are not merged.
                    items:
                      properties:
                        containerName:
                          description: A container's name, or "*" for all containers without an entry of their own.
                          type: string
                        controlledResources:
                          description: Which of cpu and memory to size. If left out, both; an empty list sizes neither.
                          items:
                            type: string
                          type: array
                        controlledValues:
                          description: RequestsAndLimits, the default, moves a limit along with its request. RequestsOnly keeps limits as they are.
                          enum:
                          - RequestsAndLimits
                          - RequestsOnly
                          type: string
                        maxAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The largest requests to recommend.
                          type: object
                        memoryAggregationIntervalCount:
                          description: How many of those intervals make up the memory window. Defaults to the recommender's --memory-aggregation-interval-count.
                          format: int64
                          minimum: 1
                          type: integer
                        memoryAggregationIntervalSeconds:
                          description: One memory peak is kept for each interval of this many seconds. Defaults to the recommender's --memory-aggregation-interval.
                          format: int32
                          minimum: 1
                          type: integer
                        minAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The smallest requests to recommend.
                          type: object
                        mode:
                          description: Off leaves the container alone. The default is Auto.
                          enum:
                          - Auto
                          - 'Off'
                          type: string
                        oomBumpUpRatio:
                          anyOf:
                          - type: integer
                          - type: string
                          description: After a kill for lack of memory, multiply memory by this, such as "1.5". At least 1. Defaults to the recommender's --oom-bump-up-ratio.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        oomMinBumpUp:
                          anyOf:
                          - type: integer
                          - type: string
                          description: After a kill for lack of memory, add at least this much. Defaults to the recommender's --oom-min-bump-up-bytes.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        startupBoost:
                          description: Extra resources while the pod starts. Takes the place of spec.startupBoost for this container.
                          properties:
                            cpu:
                              description: Extra CPU, taken away again in place once the pod is Ready.
                              properties:
                                durationSeconds:
                                  description: How long the boost lasts after the pod becomes Ready. The default is 0.
                                  format: int32
                                  type: integer
                                factor:
                                  description: What to multiply the request by. At least 1.
                                  format: int32
                                  type: integer
                                quantity:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: How much CPU to add to the request.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                type:
                                  description: Factor multiplies the request by factor. Quantity adds quantity to it.
                                  enum:
                                  - Factor
                                  - Quantity
                                  type: string
                              required:
                              - type
                              type: object
                              x-kubernetes-validations:
                              - message: set factor with type Factor, and with no other type
                                rule: (self.type == 'Factor') == has(self.factor)
                              - message: set quantity with type Quantity, and with no other type
                                rule: (self.type == 'Quantity') == has(self.quantity)
                          type: object
                      type: object
                    type: array
                type: object
              startupBoost:
                description: Extra resources for every container while its pod starts.
                properties:
                  cpu:
                    description: Extra CPU, taken away again in place once the pod is Ready.
                    properties:
                      durationSeconds:
                        description: How long the boost lasts after the pod becomes Ready. The default is 0.
                        format: int32
                        type: integer
                      factor:
                        description: What to multiply the request by. At least 1.
                        format: int32
                        type: integer
                      quantity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: How much CPU to add to the request.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type:
                        description: Factor multiplies the request by factor. Quantity adds quantity to it.
                        enum:
                        - Factor
                        - Quantity
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: set factor with type Factor, and with no other type
                      rule: (self.type == 'Factor') == has(self.factor)
                    - message: set quantity with type Quantity, and with no other type
                      rule: (self.type == 'Quantity') == has(self.quantity)
                type: object
              targetRef:
                description: 'The workload to size, in this namespace: any owner of the pods, such as a Deployment.'
                properties:
                  apiVersion:
                    description: The workload's group and version, such as apps/v1.
                    type: string
                  kind:
                    description: The workload's kind, such as Deployment.
                    type: string
                  name:
                    description: The workload's name.
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-map-type: atomic
              updatePolicy:
                description: When and how recommendations reach the pods. If left out, the mode is Recreate.
                properties:
                  evictAfterOOMSeconds:
                    description: A container killed for lack of memory within this many seconds of starting makes its pod due for an update. Defaults to the updater's --evict-after-oom-threshold.
                    format: int32
                    minimum: 1
                    type: integer
                  evictionRequirements:
                    description: Conditions that must all hold before a pod is evicted.
                    items:
                      properties:
                        changeRequirement:
                          description: The direction in which the request must be about to move.
                          enum:
                          - TargetHigherThanRequests
                          - TargetLowerThanRequests
                          type: string
                        resources:
                          description: cpu, memory or both. It is enough that one of them meets the requirement.
                          items:
                            type: string
                          type: array
                      required:
                      - changeRequirement
                      - resources
                      type: object
                    type: array
                  minReplicas:
                    description: No pod is disrupted while the workload has fewer live replicas than this. Defaults to the updater's --min-replicas.
                    format: int32
                    type: integer
                  updateMode:
                    description: Off only recommends. Initial sizes new pods. Recreate, the default, also evicts running pods. InPlaceOrRecreate resizes them and evicts if that fails. InPlace resizes and never evicts. Auto is a deprecated name for Recreate.
                    enum:
                    - 'Off'
                    - Initial
                    - Recreate
                    - InPlaceOrRecreate
                    - InPlace
                    - Auto
                    type: string
                type: object
            required:
            - targetRef
            type: object
          status:
            description: What the recommender last concluded.
            properties:
              conditions:
                description: Whether a recommendation could be made, and what limits it.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, as a sentence for people.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition was worked out from.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What the condition is about, such as RecommendationProvided.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The metadata.generation that this status was worked out from.
                format: int64
                minimum: 0
                type: integer
              recommendation:
                description: The requests that the recommender advises now.
                properties:
                  containerRecommendations:
                    description: One entry for each container that has usage history and is not switched off by its policy.
                    items:
                      properties:
                        containerName:
                          description: The container that these figures are for.
                          type: string
                        lowerBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A running container that requests less than this is due for an update.
                          type: object
                        target:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The requests to give the container, within minAllowed and maxAllowed.
                          type: object
                        uncappedTarget:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: What the target would be without minAllowed and maxAllowed. It is never applied.
                          type: object
                        upperBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A running container that requests more than this is due for an update.
                          type: object
                      required:
                      - target
                      type: object
                    type: array
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - deprecated: true
    deprecationWarning: use autoscaling.k8s.io/v1 in place of v1beta2
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: Keeps the CPU and memory requests of a workload's containers in step with what they use.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which workload to size, and within what rules.
            properties:
              resourcePolicy:
                description: Bounds and choices for single containers.
                properties:
                  containerPolicies:
                    description: A container follows the entry that names it, or else the entry named "*". Entries are not merged.
                    items:
                      properties:
                        containerName:
                          description: A container's name, or "*" for all containers without an entry of their own.
                          type: string
                        maxAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The largest requests to recommend.
                          type: object
                        minAllowed:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The smallest requests to recommend.
                          type: object
                        mode:
                          description: Off leaves the container alone. The default is Auto.
                          enum:
                          - Auto
                          - 'Off'
                          type: string
                      type: object
                    type: array
                type: object
              targetRef:
                description: 'The workload to size, in this namespace: any owner of the pods, such as a Deployment.'
                properties:
                  apiVersion:
                    description: The workload's group and version, such as apps/v1.
                    type: string
                  kind:
                    description: The workload's kind, such as Deployment.
                    type: string
                  name:
                    description: The workload's name.
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-map-type: atomic
              updatePolicy:
                description: When and how recommendations reach the pods. If left out, the mode is Recreate.
                properties:
                  updateMode:
                    enum:
                    - 'Off'
                    - Initial
                    - Recreate
                    - Auto
                    type: string
                type: object
            required:
            - targetRef
            type: object
          status:
            description: What the recommender last concluded.
            properties:
              conditions:
                description: Whether a recommendation could be made, and what limits it.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, as a sentence for people.
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What the condition is about, such as RecommendationProvided.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              recommendation:
                description: The requests that the recommender advises now.
                properties:
                  containerRecommendations:
                    description: One entry for each container that has usage history and is not switched off by its policy.
                    items:
                      properties:
                        containerName:
                          description: The container that these figures are for.
                          type: string
                        lowerBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A running container that requests less than this is due for an update.
                          type: object
                        target:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The requests to give the container, within minAllowed and maxAllowed.
                          type: object
                        uncappedTarget:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: What the target would be without minAllowed and maxAllowed. It is never applied.
                          type: object
                        upperBound:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: A running container that requests more than this is due for an update.
                          type: object
                      required:
                      - target
                      type: object
                    type: array
                type: object
            type: object
        required:
        - spec
        type: object
    served: false
    storage: false
    subresources:
      status: {}
