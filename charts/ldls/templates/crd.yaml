# A template rather than a file in crds/, which Helm never upgrades or removes. Agents rewrite every inventory,
# so deleting the definition loses nothing. The fields are those of ldls/formats/inventory.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeinventories.ldls.io
  labels:
    {{- include "ldls.labels" (list $ "agent") | nindent 4 }}
spec:
  group: ldls.io
  scope: Cluster
  names:
    kind: NodeInventory
    listKind: NodeInventoryList
    plural: nodeinventories
    singular: nodeinventory
    shortNames: [ninv]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Images, type: integer, jsonPath: .spec.summary.images}
        - {name: Layers, type: integer, jsonPath: .spec.summary.layers}
        - {name: Size, type: string, jsonPath: .spec.summary.size}
        - {name: Free, type: string, jsonPath: .spec.summary.free}
        - {name: Link, type: string, jsonPath: .spec.summary.link}
        - {name: Unpack, type: string, jsonPath: .spec.summary.unpack}
        - {name: Runtime, type: string, jsonPath: .spec.runtime}
        - {name: Written, type: date, jsonPath: .spec.writtenAt}
        - {name: GHz, type: number, jsonPath: .spec.cpuGhz, priority: 1}
        - {name: Agent, type: string, jsonPath: .spec.agentVersion, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: The image layers that the node of the same name holds, and how fast it is.
          required: [spec]
          properties:
            spec:
              type: object
              required: [formatVersion, writtenAt, heartbeatSeconds, summary, packed]
              properties:
                formatVersion: {type: integer, description: The version of the packed encoding.}
                writtenAt: {type: string, format: date-time, description: By the node's clock.}
                heartbeatSeconds: {type: number, description: The agent writes again within this long.}
                runtime: {type: string, description: The container runtime and its version.}
                agentVersion: {type: string}
                diskBytes: {type: integer, format: int64, description: The size of the image file system.}
                diskFreeBytes: {type: integer, format: int64}
                omittedImages: {type: integer, format: int64, description: Images left out to fit the size limit.}
                cpuGhz: {type: number}
                linkBytesPerSecond: {type: number, description: Measured from pulls; absent until the first.}
                peerBytesPerSecond: {type: number, description: The same for layers that another node held.}
                unpackBytesPerSecond: {type: number, description: Compressed bytes unpacked in a second.}
                parallelPulls: {type: boolean, description: True once two pulls were seen to overlap.}
                summary:
                  type: object
                  description: For people; the extender does not read it.
                  properties:
                    images: {type: integer}
                    layers: {type: integer}
                    size: {type: string}
                    free: {type: string}
                    link: {type: string}
                    unpack: {type: string}
                packed:
                  type: object
                  description: Images and layers, with digests cut to 8 bytes.
                  properties:
                    names: {type: string}
                    images: {type: string}
                    layers: {type: string}
                    digests: {type: string}
                    {{- range list "snapshots" "blobs" }}
                    {{ . }}:
                      type: object
                      properties:
                        listed: {type: boolean}
                        difference: {type: string}
                    {{- end }}
