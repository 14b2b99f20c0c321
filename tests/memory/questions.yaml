# A made-up project's notes, oldest first, and questions with the notes that answer them. Model-labelled.
notes:
  pool: "database: The connection pool is capped at 20 because PgBouncer allows 100 across five replicas."
  migrate: "database: Migrations must be reversible, and run before the new code is deployed."
  index: "database: Creating an index on orders locks the table unless it is built concurrently."
  backup: "database: Backups are taken nightly at 02:00 UTC and kept for thirty days."
  replica: Read replicas lag by up to four seconds, so read your own writes from the primary.
  token: "auth: refreshAccessToken retries once, then signs the user out."
  session: "auth: Sessions expire after twelve hours without activity."
  sso: Single sign-on goes through Keycloak; local passwords are only for service accounts.
  hash: Passwords are hashed with Argon2id. The bcrypt hashes were rewritten on first login.
  cors: The allowed origins for CORS are listed in config/security.toml.
  limit: The public API has a rate limit of 600 requests a minute for each key.
  rate: The exchange rate comes from the central bank's feed, and there is no limit on its age yet.
  page: List endpoints paginate with opaque cursors. Offsets were dropped since they skipped rows.
  idem: POST /payments needs an Idempotency-Key header, or a retry charges the card twice.
  money: Amounts are integers in minor units; never use floats for money.
  round: "billing: Tax is rounded for each invoice line, half to even."
  refund: "billing: Partial refunds are issued as credit notes by src/billing/credit_note.py."
  pdf: Invoices are rendered to PDF with WeasyPrint, which needs Pango in the image.
  webhook: Webhook deliveries back off exponentially and stop after 72 hours.
  sign: Outgoing webhooks are signed with HMAC-SHA256 over the raw body.
  queue: We chose NATS over Kafka because nobody wanted to operate ZooKeeper.
  dead: Jobs that fail five times land in the dead-letter stream and page the on-call engineer.
  cron: Scheduled jobs hold an advisory lock, so that only one worker runs each.
  cache: Product pages are cached for ten minutes; editing a price invalidates them.
  stampede: A cold cache took the site down in March. Warm it before shifting traffic.
  flaky: test_checkout_timeout is flaky when the clock is not frozen.
  fixture: Test data is built by factories in tests/factories.py, not loaded from dumps.
  e2e: Browser tests run only on the main branch, as they take twenty minutes.
  cover: Coverage may not fall below 85 percent.
  lint: Ruff formats the code; the pre-commit hook runs it.
  friday: "deploy: Nothing ships on Fridays after noon."
  canary: "deploy: A release goes to five percent of traffic for half an hour first."
  rollback: "deploy: To roll back, promote the previous image tag; do not revert and rebuild."
  k8s: Kubernetes kills a pod that exceeds 512 MiB, which the CSV export did.
  secret: Secrets live in Vault and are mounted as files, never as environment variables.
  log: Logs are JSON lines, with customers' email addresses redacted.
  trace: Every request carries a trace id in the traceparent header.
  zone: Timestamps are stored in UTC and converted in the browser.
  i18n: Translations are pulled from Weblate each Monday; do not edit the .po files.
  upload: Uploaded images are resized by a worker and served from the CDN.
  search: Product search uses trigram matching, so typos still find results.
  flag: Feature flags older than ninety days fail the build.
  node: The front end needs Node 22; the lock file was written by pnpm.
  gdpr: Deleting an account anonymises its orders rather than removing them.
  mail: Transactional mail is sent through Postmark, and caught by Mailpit in development.
questions:
  How many database connections can we open?: [pool]
  Why is the pool so small?: [pool]
  do db migrations run before or after deploying: [migrate]
  Is it safe to add indexes to the orders table?: [index]
  When is the database backed up?: [backup]
  how long do we keep backups: [backup]
  Why don't I see the row I just wrote?: [replica]
  refresh_access_token failure: [token]
  When does a session time out?: [session]
  How does authentication work?: [token, session, sso]
  Which algorithm hashes a password?: [hash]
  where do I configure CORS: [cors]
  What is the rate limit?: [limit]
  How does pagination work?: [page]
  customer was charged twice: [idem]
  How should I represent a price?: [money]
  rounding of taxes: [round]
  CreditNote: [refund]
  What happens when a webhook fails?: [webhook]
  How do receivers verify a webhook's signature?: [sign]
  Why did we choose NATS?: [queue]
  Where do failed jobs go?: [dead]
  can two workers run the same schedule: [cron]
  cache invalidation: [cache]
  What caused the outage with the cache?: [stampede]
  Which tests are flaky?: [flaky]
  how to build test data: [fixture]
  Can I deploy on Friday?: [friday]
  How do I do a rollback of a deployment?: [rollback]
  k8s killed my pod: [k8s]
  Can I put a secret in an env var?: [secret]
  Is personal data logged?: [log]
  What time zone do timestamps use?: [zone]
  How do I translate a string?: [i18n]
  What happens to orders when a user deletes their account?: [gdpr]
  how do we send email: [mail]
