# A Login may name nobody but its creator. The file server tests this policy, and
# lets nobody in without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trainyard-login
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [trainyard.dev]
        apiVersions: ["*"]
        resources: [logins]
        operations: [CREATE, UPDATE]
  variables:
    - {name: claimed, expression: "dyn(object.spec.user)"}
    - {name: actual, expression: "dyn(request.userInfo)"}
  validations:
    - message: a Login cannot be changed; create another
      expression: request.operation == 'CREATE'
    - message: a Login must name its creator exactly as a SelfSubjectReview does
      expression: >-
        variables.claimed.?username.orValue('') == variables.actual.username &&
        variables.claimed.?uid.orValue('') == variables.actual.?uid.orValue('') &&
        sets.equivalent(variables.claimed.?groups.orValue([]), variables.actual.?groups.orValue([])) &&
        variables.claimed.?extra.orValue({}) == variables.actual.?extra.orValue({})
    # Everybody may create one, so it must be small and easy to delete.
    - message: a Login has a SHA-256 for a name, and no other metadata
      expression: >-
        object.metadata.name.matches('^[0-9a-f]{64}$') &&
        !has(dyn(object.metadata).labels) && !has(dyn(object.metadata).annotations) &&
        !has(dyn(object.metadata).finalizers) && !has(dyn(object.metadata).ownerReferences)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trainyard-login
spec:
  policyName: trainyard-login
  validationActions: [Deny]
