# Edit this, put roster.csv beside it, and run `fieldwave run` on this folder.
# Once a wave is out, changes need `fieldwave amend`. Every key is described in docs/configuration.md.
name: my-study
arms: [control, short, personal]
control: control              # optional: the arm that the others are compared with

waves:
  count: 10
  size: 600                   # or one size for each wave: [1000, 600, 600, ...]

roster:
  file: roster.csv            # CSV, Excel, Stata, SPSS, R, Parquet or JSON; one row a person
  id: id
  # covariates: [age, region] # columns that predict the outcome make the intervals shorter
  # strata: [region]
  # eligible: {consent: yes}
  # contacts: [email, phone]  # how people are reached; the first run says which columns it took
  # shared: household         # or person: what rows that share an address or phone are

outcome:                      # files in inbox/ have the id column and this one; a blank is missing
  column: outcome
  type: binary                # or continuous
  # better: lower             # for drop-outs and the like
  # window: 6d                # how long people have to respond
  # silence: zero             # someone with no row after the window did not respond

# rule:                       # default: control_augmented with a control, otherwise exploration
#   kind: thompson            # `fieldwave plan` compares the rules for your study
#   burn_in: 1                # waves with equal shares
#   floor: 0.03               # the least probability of any arm

# schedule:                   # without one, a wave is due as soon as the last one's outcomes are in
#   cron: "0 9 * * 1"         # Mondays at nine
#   timezone: Europe/Berlin
#   start: 2027-03-01 09:00   # without it, wave 1 goes out at the first run, on whatever day

# export: {preset: qualtrics} # read your tool's export as it comes
# lists: {preset: qualtrics}  # and write lists that it can upload
