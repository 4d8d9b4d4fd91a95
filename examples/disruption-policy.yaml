apiVersion: drover.io/v1
kind: DisruptionPolicy
metadata:
  name: cluster
spec:
  # Of the budgets that apply to a disruption, the smallest holds.
  budgets:
    # A quarter of the machines may be out of service, all in one zone.
    - machines: 25%
      zones: 1
    # What can wait does not begin in office hours.
    - machines: 0
      reasons: [MaxAge, ReturnToSpot]
      during:
        - schedule: "0 9 * * mon-fri"
          duration: 8h
          timeZone: America/New_York
  podSurge: Auto
