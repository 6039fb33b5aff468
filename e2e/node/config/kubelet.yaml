apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "@IP@"
healthzPort: 0
tlsCertFile: "@STATE@/admin.crt"
tlsPrivateKeyFile: "@STATE@/admin.key"
authentication: {x509: {clientCAFile: "@STATE@/ca.crt"}}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
makeIPTablesUtilChains: false
hairpinMode: none
volumePluginDir: "@STATE@/volume-plugins"
# Images cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
