# The defaults and presets of format 1, which its ledgers rely on and do not record. Never change a value here.
# A key that is added to the design gets a line here too, with the value that does what was done before it
# existed. Studies of any format that began without the key get that value.
settings:
  design:
    simulated: false
    factors: {}
    control: null
    retired: []
    roster: {}
    rule: {}
    draw: fixed
    capacity: {}
    schedule: null
    stop: null
    analysis: {}
    export: {strays: 0}
    lists: {}
  roster:
    file: roster.csv
    id: id
    eligible: {}
    contacts: null
    shared: separate
    opt_outs: null
    top_ups: false
    covariates: {}
    strata: []
    cluster: null
    unavailable: null
    repeat: null
  roster.repeat: {rest: 0, max_contacts: 2000}
  outcome:
    column: outcome
    sum: {}
    better: higher
    min: null
    max: null
    missing_codes: []
    real_codes: []
    secondary: []
    window: null
    silence: pending
  rule:
    kind: null
    burn_in: 1
    floor: null
    floor_decay: 0
    control_share: null
    discount: 1
    prior: {}
    costs: {}
    by_stratum: false
    pooling: 50
    floor_total: 0.1
    beliefs: pooled
  stop: {prob_best: null, beats_control: false, after: 2}
  analysis:
    level: 0.95
    margin: 0
    subgroups: []
    targeting: false
    learner: linear
  capacity:
    arms: []
  schedule:
    cron: null
    every: null
    timezone: UTC
    start: null
    skip: []
    when_overdue: wait
  export:
    id: null
    match: null
    kind: text
    region: null
    column: null
    values: {}
    require: {}
    ignore: {}
    combine: refuse
    time: null
    day_first: null
    event: null
    delivered: null
    responders_only: false
    incremental: false
    strays: 0.05
  lists:
    format: csv
    columns: {}
  condition:
    one_of: null
    none_of: []
    min: null
    max: null
  default_rule: {with_control: control_augmented, two_arms: thompson, more_arms: exploration}
rules:
  control_augmented: {temper: 1, among: null}
  elimination: {threshold: 0.05}
  epsilon_first: {epsilon: 0.5}
  epsilon_greedy: {epsilon: 0.2, decay: 0}
  exploration: {temper: 1}
  linear_thompson: {evaluation: 0, min_leaf: 50, balanced: false}
  rollout: {lags: 0, blocks: 1, target_se: null}
  targeted:
    explore: 0.2
    half_life: 8
    group_weights: {}
  thompson: {temper: 1}
  tree_bagging: {evaluation: 0, min_leaf: 50, trees: 40, depth: 2}
  uniform:
    shares: {}
presets:
  qualtrics:
    export:
      id: ExternalReference
      column: Finished
      values: {"true": 1, "1": 1, "false": 0, "0": 0}
      ignore: {Status: [Survey Preview, Survey Test, "1", "2"]}
      combine: max
      responders_only: true
    upload: {Email: email, ExternalDataReference: (id)}
  qualtrics_distribution:
    export:
      id: Email Address
      match: email
      kind: email
      column: Status
      values:
        Survey Finished: 1
        Survey Started: 0
        Survey Partially Finished: 0
        Session Expired: 0
        Email Sent: 0
        Email Opened: 0
        Email Failed: 0
        Email Blocked: 0
        Email * Bounce: 0
        Email Bounced: 0
        Opted Out: 0
      combine: max
    upload: {Email: email, ExternalDataReference: (id)}
  mailchimp:
    export:
      id: Email Address
      match: email
      kind: email
      column: (file name)
      values:
        "*not*open*": 0
        "*non*open*": 0
        "*no?open*": 0
        "*didn*open*": 0
        "*unopen*": 0
        "*not*click*": 0
        "*non*click*": 0
        "*no?click*": 0
        "*didn*click*": 0
        "*unclick*": 0
        "*never*": 0
        "*bounce*": 0
        "*unsubscribe*": 0
        "*opened*": 1
        "*clicked*": 1
      combine: max
      responders_only: true
    upload: {Email Address: email}
  sendgrid:
    export:
      id: email
      match: email
      kind: email
      column: event
      values:
        open: 1
        opened: 1
        click: 1
        clicked: 1
        processed: 0
        delivered: 0
        deferred: 0
        dropped: 0
        bounce: 0
        bounced: 0
        blocked: 0
        spamreport: 0
        unsubscribe: 0
        group_unsubscribe: 0
        group_resubscribe: 0
      combine: max
    upload: {email: email}
  limesurvey:
    export:
      id: token
      column: completed
      values: {"N": 0, "Q": 0, "Y": 1, "*[0-9][-./][0-9]*": 1}
      combine: max
    upload: {firstname: firstname, lastname: lastname, email: email, token: (id)}
  surveycto:
    export: {time: SubmissionDate, combine: last, responders_only: true}
    upload: {id: (id), label: label}
  odk:
    export: {time: SubmissionDate, combine: last, responders_only: true}
    upload: {id: (id), label: label}
  kobo:
    export: {time: _submission_time, combine: last, responders_only: true}
    upload: {id: (id), label: label}
  twilio:
    export:
      id: to
      match: phone
      kind: phone
      column: status
      values:
        completed: 1
        busy: 0
        no-answer: 0
        failed: 0
        canceled: 0
        queued: pending
        ringing: pending
        in-progress: pending
      combine: max
    upload: {to: phone}
  exotel:
    export:
      id: to
      match: phone
      kind: phone
      region: IN
      column: status
      values: {completed: 1, busy: 0, no-answer: 0, failed: 0, queued: pending, in-progress: pending}
      combine: max
    upload: {number: phone}
  redcap:
    export:
      id: record_id
      values: {"2": 1, Complete: 1, "1": 0, Unverified: 0, "0": 0, Incomplete: 0, "": 0}
      combine: max
    upload: {record_id: (id)}
