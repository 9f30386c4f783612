name: Nested map
triggers: [{type: manual}]
steps:
  - {name: seed, type: data.set, with: {rows: [{trees: [{kind: pear}, {kind: plum}]}]}}
  - name: pick
    type: data.map
    items: ${{ variables.rows }}
    with:
      fields:
        trees:
          $map: {items: "${{ item.trees }}", item: tree}
          kind: ${{ tree.kind }}
  - {name: review, type: waitForApproval, with: {message: "Send it?"}}
  - {name: post, type: http, connector-id: shipping, with: {method: POST, path: /trees, body: "${{ steps.pick.output[0] }}"}}
