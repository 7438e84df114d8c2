# Deploys the example studies to a process work pool called "fieldwave"; docs/scheduling.md has the commands.
# FIELDWAVE_STUDIES is the absolute path of the folder that holds the studies, as the worker sees it.
# A schedule only wakes the flow. The calendar in each experiment.yaml decides whether a wave is due.
name: fieldwave
pull: []

definitions:
  shared: &shared
    work_pool: {name: fieldwave}
    concurrency_limit: null  # the folder's lock keeps runs apart; a limit here can stay taken after a kill
  email: &email {folder: "{{ $FIELDWAVE_STUDIES }}/weekly-email"}
  calls: &calls {folder: "{{ $FIELDWAVE_STUDIES }}/alternate-day-calls"}

deployments:
  - <<: *shared
    name: weekly-email-waves
    entrypoint: fieldwave.flows.wave.wave_flow
    parameters: *email
    schedules: [{cron: "0 * * * *", timezone: Europe/Berlin}]
  - <<: *shared
    name: weekly-email-report
    entrypoint: fieldwave.flows.final.final_flow
    parameters: *email
  - <<: *shared
    name: weekly-email-audit
    entrypoint: fieldwave.flows.audit.audit_flow
    parameters: *email
    schedules: [{cron: "30 3 * * *", timezone: Europe/Berlin}]
  - <<: *shared
    name: alternate-day-calls-waves
    entrypoint: fieldwave.flows.wave.wave_flow
    parameters: *calls
    schedules: [{cron: "0 * * * *", timezone: Asia/Kolkata}]
  - <<: *shared
    name: alternate-day-calls-report
    entrypoint: fieldwave.flows.final.final_flow
    parameters: *calls
  - <<: *shared
    name: alternate-day-calls-audit
    entrypoint: fieldwave.flows.audit.audit_flow
    parameters: *calls
    schedules: [{cron: "30 3 * * *", timezone: Asia/Kolkata}]
