# Start it with `nodgate run hello`. It calls no other system.
name: Hello
triggers:
  - type: manual
    inputs:
      properties:
        greeting: {type: string, default: Hello from nodgate}
steps:
  - name: review
    type: waitForApproval
    with:
      policy: trial
      message: |
        ## Record this greeting?
        {{ inputs.greeting }}
  # This runs only after an approval. Put the risky step here.
  - name: greet
    type: console
    with:
      message: "{{ inputs.greeting }}"
