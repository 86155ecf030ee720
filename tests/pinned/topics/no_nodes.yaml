empty: true
config: {otherNodesMayAppear: true}
cluster:
  - {is: Namespace default}
cases:
  - {is: Pod web}
  - {is: Deployment elsewhere/web, replicas: 2}
