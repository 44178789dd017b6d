# These are the flags of "trainyard install", which explains each with --help.

# The image of the operator and the agent. Jobs' pods pull it too.
image: "@IMAGE@"
# Secrets in trainyard-system, for the operator's own pod: [{name: registry}]
imagePullSecrets: []
# More than one need S3 or a ReadWriteMany claim.
replicas: 1

# The files go to a new claim, to a claim of yours, or to a bucket.
storage:
  class: ""
  # In Mi, Gi or Ti; 20Gi if empty.
  size: ""
  claim: ""
s3:
  # s3://BUCKET/PREFIX
  url: ""
  endpoint: ""
  region: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, the pod's AWS role is used.
  secret: ""
# Agrees to a store other than the last one, whose files stay behind.
switchStore: false

# Durations such as 720h; never if empty.
retention: ""
notebookIdleTimeout: ""

observe: false
packageIndex: ""
# Such as {pytorch: REF, pytorch-gpu: REF, notebook: REF}
defaultImages: {}
gangScheduler: ""
noQueue: false
noPlaceholders: false

# These have no flag. Each replaces that field of the operator's pod, unless it is empty.
resources: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
# Such as that of an AWS role.
serviceAccountAnnotations: {}
# The service accounts whose pods may use the file store, as a binding's subjects; all if empty.
podSubjects: []
