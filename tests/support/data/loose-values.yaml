name: Loose values
triggers: [{type: manual}]
steps:
  - {name: ask, type: waitForInput, with: {message: "When?", schema: {properties: {at: {type: string, format: date-time}}}}}
  - {name: say, type: console, with: {message: "{{ 'now' | date: '%H', 'pacific/auckland' }}"}}
