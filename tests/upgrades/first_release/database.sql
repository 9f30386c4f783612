BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	seq INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	run_id TEXT, 
	body TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,'run.started','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.554Z","kind":"run.started","run":"run_663ecb2afc844cf82f0af28d20ecd","caller":"agent","workflow":"order-fulfilment","definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","requesters":[]}','fdf34a8e297da647459a187b74ccf1303a02710a9712728f5d1d9052fda370a8');
INSERT INTO "audit" VALUES(2,'operation.recorded','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.554Z","kind":"operation.recorded","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_6ba9f7875deb","step":"load","intent_hash":"95bbc284db3bec1c0f38cefa6c78633b20e833d62e23879739e1346cdded5943","method":"GET","where":"http://stock.invalid/orders/A1 (inventory)","approvals":[]}','ef8b4acb45bc509be4636daffada015dd13a8a7379ddcd251688fc044951e599');
INSERT INTO "audit" VALUES(3,'operation.sending','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.554Z","kind":"operation.sending","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_6ba9f7875deb","step":"load","tries":1}','dc0ff178a7c8d97a5c49d70d45bb0ba58244cee591efb92736aebb0dc03b4136');
INSERT INTO "audit" VALUES(4,'operation.succeeded','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.584Z","kind":"operation.succeeded","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_6ba9f7875deb","step":"load","tries":1,"status":200,"problem":null}','10acc75d05e12b64e4561018015b8e5b6aba6eeb42e951d0651705931a290185');
INSERT INTO "audit" VALUES(5,'request.opened','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.584Z","kind":"request.opened","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","step":"review","fingerprint":"e4a3dc0eb0b3f4fc046526f94e95c0a26d0bd411f4ae29c23f4d7614bbd9ccd7","policy":"payments","expires_at":"2027-01-01T11:55:21.584Z","requesters":[],"changes":[]}','61950ccc5f323f3de3a49925bb1059d087fba5e5f922d953768d80a77f112001');
INSERT INTO "audit" VALUES(6,'card.posted','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.627Z","kind":"card.posted","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","to":"slack:C0OPS","problem":null}','64d1cb7b519d13ef6dc58d9c9abf7743e1f16d087bf2e50e4eb2e8209a41a75e');
INSERT INTO "audit" VALUES(7,'card.posted','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.644Z","kind":"card.posted","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","to":"wecom-chat:wrOps","problem":null}','ba451f7a057ebd92da8ad4e2820452fdfc365d4fa01baefccf9a677a0cc8a460');
INSERT INTO "audit" VALUES(8,'card.posted','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.651Z","kind":"card.posted","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","to":"wecom:Bob","problem":null}','c05e999ab112da65e9e2d94602ac625783f4022357e30476c3f7b06cfe392637');
INSERT INTO "audit" VALUES(9,'request.voted','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.680Z","kind":"request.voted","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","step":"review","fingerprint":"e4a3dc0eb0b3f4fc046526f94e95c0a26d0bd411f4ae29c23f4d7614bbd9ccd7","policy":"payments","expires_at":"2027-01-01T11:55:21.584Z","definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","policy_hash":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4","state_version":1,"actions":[{"operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","summary":"Reserve the stock","method":"POST","where":"http://stock.invalid/reservations (inventory)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","summary":"Charge the customer''s card","method":"POST","where":"http://payments.invalid/charges (payments)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_097b833c8936","summary":"Ship the order","method":"POST","where":"http://shipping.invalid/shipments (shipping)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_9c582999fde5","summary":"Tell the team","method":"POST","where":"http://group.invalid/… (team-group)"}],"actor":{"principal":"slack:U0ANN","via":"slack","credential":"signed Slack request"},"person":"ann","roles":["admin","approver"],"entitled_as":"ann","on_behalf_of":null,"stage":0,"decision":"approve","reason":""}','b4b846c89eb202b01f136dddc2377fce8cd745bbabeb36b928e4437c2ac1e4b7');
INSERT INTO "audit" VALUES(10,'request.approved','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.735Z","kind":"request.approved","run":"run_663ecb2afc844cf82f0af28d20ecd","request":"req_663ecb2b04abadf0aaaa274e5e723","step":"review","fingerprint":"e4a3dc0eb0b3f4fc046526f94e95c0a26d0bd411f4ae29c23f4d7614bbd9ccd7","policy":"payments","expires_at":"2027-01-01T11:55:21.584Z","definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","policy_hash":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4","state_version":1,"actions":[{"operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","summary":"Reserve the stock","method":"POST","where":"http://stock.invalid/reservations (inventory)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","summary":"Charge the customer''s card","method":"POST","where":"http://payments.invalid/charges (payments)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_097b833c8936","summary":"Ship the order","method":"POST","where":"http://shipping.invalid/shipments (shipping)"},{"operation":"op_663ecb2afc844cf82f0af28d20ecd_9c582999fde5","summary":"Tell the team","method":"POST","where":"http://group.invalid/… (team-group)"}],"actor":{"principal":"slack:U0BOB","via":"slack","credential":"signed Slack request"},"person":"bob","roles":["approver","operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','6cbebd3e4e72d268990db934b949df001b72ed0074de56ff9058360cd545be43');
INSERT INTO "audit" VALUES(11,'operation.recorded','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.735Z","kind":"operation.recorded","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","step":"reserve","intent_hash":"5af7f9e6c33117394fca8bc83ca4ea6c4c5d6fa198818e1fb5a55ab5802c035c","method":"POST","where":"http://stock.invalid/reservations (inventory)","approvals":["req_663ecb2b04abadf0aaaa274e5e723"]}','5547c8601cfcf3648f35622989e02e34dcf89d1ab7eff1f131c599936087aad8');
INSERT INTO "audit" VALUES(12,'operation.sending','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.763Z","kind":"operation.sending","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","step":"reserve","tries":1}','6ae6dfdfbca56eff541a09af611d88e81a56285ca199dc2583bdcd87390a5e5a');
INSERT INTO "audit" VALUES(13,'operation.succeeded','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.778Z","kind":"operation.succeeded","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","step":"reserve","tries":1,"status":200,"problem":null}','02f4d5092ae9b99b0460da5c80e3b39e6ef340bcc363c51fed05d67fe21a466a');
INSERT INTO "audit" VALUES(14,'operation.registered','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.778Z","kind":"operation.registered","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a_undo","step":"reserve","intent_hash":"5face69a1eb689df048138f0c2f2a06d43ea1f024579efe518d2355ee609f52a","method":"DELETE","where":"http://stock.invalid/reservations/r1 (inventory)","approvals":["req_663ecb2b04abadf0aaaa274e5e723"]}','904426d6614c3566475f8b0e82eb4a36bec0eae3e2023c8142a0ccf145d7b0ee');
INSERT INTO "audit" VALUES(15,'operation.recorded','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.778Z","kind":"operation.recorded","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","intent_hash":"fe65453e89bd5f7e2270d105900289156958030de7e7ac2a14136873326f4be7","method":"POST","where":"http://payments.invalid/charges (payments)","approvals":["req_663ecb2b04abadf0aaaa274e5e723"]}','a299c923a3f99589ef7004e2625841c8f21ac23f7bed716278c50d025393658b');
INSERT INTO "audit" VALUES(16,'operation.sending','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.817Z","kind":"operation.sending","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1}','1a23cf910af91ac946479a9e136c08ddd0bc104bab728c6e1640a2192aa4c5d6');
INSERT INTO "audit" VALUES(17,'operation.reconciling','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:21.860Z","kind":"operation.reconciling","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1,"status":500,"problem":"[500] Internal Server Error"}','88d3f5641b87a8b680752aaace0b0e76458533e2b44cdc6f0eb0bcec09eb390a');
INSERT INTO "audit" VALUES(18,'operation.reconciling','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:22.377Z","kind":"operation.reconciling","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1,"looks":1,"problem":null}','71391296dbe4d67f5052269496cbe9cf7336d4311e612043a73840539b041fba');
INSERT INTO "audit" VALUES(19,'operation.reconciling','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:22.893Z","kind":"operation.reconciling","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1,"looks":2,"problem":null}','fe480f5cb8303b45342da9416f3a9403f321e927939fc71ba27508a6b475da3f');
INSERT INTO "audit" VALUES(20,'operation.reconciling','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:23.408Z","kind":"operation.reconciling","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1,"looks":3,"problem":null}','659b6b8427775a50bd4b56bf3b434bf8afcc9aeebf8e3f5bf423cdc67296adac');
INSERT INTO "audit" VALUES(21,'operation.unknown','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:23.917Z","kind":"operation.unknown","run":"run_663ecb2afc844cf82f0af28d20ecd","operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","tries":1,"found_by":"lookup"}','b55aed61ae07927025e552cdc50352013f70a2c772bcdf9fcd5eeca6fd2d888e');
INSERT INTO "audit" VALUES(22,'case.opened','run_663ecb2afc844cf82f0af28d20ecd','{"at":"2026-12-31T11:55:23.917Z","kind":"case.opened","run":"run_663ecb2afc844cf82f0af28d20ecd","case":"case_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","step":"charge","why":"unknown","version":1}','a0c0d4dd00c75dfd991a76662c77666eb0d516cc229551f7246048c1cd47fc75');
INSERT INTO "audit" VALUES(23,'run.started','run_663ecb2d5873b3d5ebc7108746ade','{"at":"2026-12-31T11:55:24.033Z","kind":"run.started","run":"run_663ecb2d5873b3d5ebc7108746ade","caller":"agent","workflow":"hello","definition_hash":"1f93932e08e4fdf07b0f6207fe809ed008608c6083086692149e57a5d11eba53","requesters":[]}','13496164ef8d9fe6dd2385be437e2869654f7188137e55c9c80826e38e090b2b');
INSERT INTO "audit" VALUES(24,'request.opened','run_663ecb2d5873b3d5ebc7108746ade','{"at":"2026-12-31T11:55:24.033Z","kind":"request.opened","run":"run_663ecb2d5873b3d5ebc7108746ade","request":"req_663ecb2d58a86baf3fd45cb9e0be3","step":"review","fingerprint":"d2b8d018e2f89a97109bedbc6c28f569a3dd345f6d06fbd79d9323cfe6d1a98f","policy":"trial","expires_at":"2027-01-01T11:55:24.033Z","requesters":[],"changes":[]}','e51268638102c4636ac013c27bda0fcb2d903597f641c92d46da3f20143d2384');
INSERT INTO "audit" VALUES(25,'card.posted','run_663ecb2d5873b3d5ebc7108746ade','{"at":"2026-12-31T11:55:24.053Z","kind":"card.posted","run":"run_663ecb2d5873b3d5ebc7108746ade","request":"req_663ecb2d58a86baf3fd45cb9e0be3","to":"slack:C0OPS","problem":null}','db14b4e0561bc52c124a68d4a223370591f48ea6004e4409bfe2fb97590928f6');
INSERT INTO "audit" VALUES(26,'run.started','run_663ecb2d61987a881984e66b38f71','{"at":"2026-12-31T11:55:24.071Z","kind":"run.started","run":"run_663ecb2d61987a881984e66b38f71","caller":"agent","workflow":"weekly-report","definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","requesters":[]}','e68695429c141f5845ad873053f81a24428e390d61452917fc6ff3bc28e6d501');
INSERT INTO "audit" VALUES(27,'request.opened','run_663ecb2d61987a881984e66b38f71','{"at":"2026-12-31T11:55:24.071Z","kind":"request.opened","run":"run_663ecb2d61987a881984e66b38f71","request":"req_663ecb2d61e5835a25350f3727a4f","step":"review","fingerprint":"f71c28aaae0c02525c46edf50832f01494a6f5106823dba1888e3c46a6baee3e","policy":"default","expires_at":"2027-01-01T11:55:24.071Z","requesters":[],"changes":[]}','1c319b3d8e76a3a37ac366c20241363bf6ac638d8731afc80f154eec8e936e34');
INSERT INTO "audit" VALUES(28,'card.posted','run_663ecb2d61987a881984e66b38f71','{"at":"2026-12-31T11:55:24.103Z","kind":"card.posted","run":"run_663ecb2d61987a881984e66b38f71","request":"req_663ecb2d61e5835a25350f3727a4f","to":"slack:C0OPS","problem":null}','36d58375d403748ecf4603f9b46a43d67d1242d4a07909e1f1c2f732c9cd32aa');
INSERT INTO "audit" VALUES(29,'card.posted','run_663ecb2d61987a881984e66b38f71','{"at":"2026-12-31T11:55:24.120Z","kind":"card.posted","run":"run_663ecb2d61987a881984e66b38f71","request":"req_663ecb2d61e5835a25350f3727a4f","to":"wecom-chat:wrOps","problem":null}','595063e8cf4c65485024dbdc0afb489a384c7b0eaed0611d635b088486ca45a1');
INSERT INTO "audit" VALUES(30,'card.posted','run_663ecb2d61987a881984e66b38f71','{"at":"2026-12-31T11:55:24.131Z","kind":"card.posted","run":"run_663ecb2d61987a881984e66b38f71","request":"req_663ecb2d61e5835a25350f3727a4f","to":"wecom:Bob","problem":null}','bfe1a0d46d2ca8522b85c716a84240e3e50d6b4ce7e41a8dda2a6eb254a84048');
INSERT INTO "audit" VALUES(31,'run.started','run_663ecb2d726a257bafc690760333f','{"at":"2026-12-31T11:55:24.140Z","kind":"run.started","run":"run_663ecb2d726a257bafc690760333f","caller":"agent","workflow":"weekly-report","definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","requesters":[]}','8f4a27c88189d6d99f938834f2db469a0cfa2e4dcdc360bfa0cbc1d4f14c0f02');
INSERT INTO "audit" VALUES(32,'request.opened','run_663ecb2d726a257bafc690760333f','{"at":"2026-12-31T11:55:24.140Z","kind":"request.opened","run":"run_663ecb2d726a257bafc690760333f","request":"req_663ecb2d733dde1177ba996525086","step":"review","fingerprint":"2d1a7de01dbe03a285c47364e5e79087c0372cb53ff178b6c534d4b6f2afa96d","policy":"default","expires_at":"2027-01-01T11:55:24.140Z","requesters":[],"changes":[]}','32dd42bd141a5b5a771f41023a21498e2f7af99e1e9d9643554fb4fe99c6f37b');
INSERT INTO "audit" VALUES(33,'card.posted','run_663ecb2d726a257bafc690760333f','{"at":"2026-12-31T11:55:24.175Z","kind":"card.posted","run":"run_663ecb2d726a257bafc690760333f","request":"req_663ecb2d733dde1177ba996525086","to":"slack:C0OPS","problem":null}','51b3087587891c079c2503271536c5e0c6108ab59764ee0853c926a4c28071c3');
INSERT INTO "audit" VALUES(34,'card.posted','run_663ecb2d726a257bafc690760333f','{"at":"2026-12-31T11:55:24.192Z","kind":"card.posted","run":"run_663ecb2d726a257bafc690760333f","request":"req_663ecb2d733dde1177ba996525086","to":"wecom-chat:wrOps","problem":null}','4e1a33e59b0f078261fd3ae2b65edfe0a76241e85cbc9be6fd3e0b300e9dc219');
INSERT INTO "audit" VALUES(35,'card.posted','run_663ecb2d726a257bafc690760333f','{"at":"2026-12-31T11:55:24.207Z","kind":"card.posted","run":"run_663ecb2d726a257bafc690760333f","request":"req_663ecb2d733dde1177ba996525086","to":"wecom:Bob","problem":null}','115399df3aa79a1c5e296d6d4240d6a67849dc145259a8dbc8629d3042830867');
INSERT INTO "audit" VALUES(36,'run.started','run_663ecb2d82d972f6c9a91b01c13b9','{"at":"2026-12-31T11:55:24.207Z","kind":"run.started","run":"run_663ecb2d82d972f6c9a91b01c13b9","caller":"agent","workflow":"weekly-report","definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","requesters":[]}','3be0df5661372c5d4689cffb971f44a53ca4d2224201cf48757d15c72995d14a');
INSERT INTO "audit" VALUES(37,'request.opened','run_663ecb2d82d972f6c9a91b01c13b9','{"at":"2026-12-31T11:55:24.207Z","kind":"request.opened","run":"run_663ecb2d82d972f6c9a91b01c13b9","request":"req_663ecb2d830a2920b7fafa735fa8f","step":"review","fingerprint":"f38289fa6d81488661794e2fdb380664c4367a68a70f2ade59c8682da00ea6e7","policy":"default","expires_at":"2027-01-01T11:55:24.207Z","requesters":[],"changes":[]}','4f8b321fde7d37c87872f340aca8c5b70a07c78ad4840de9eea92e359af5041b');
INSERT INTO "audit" VALUES(38,'card.posted','run_663ecb2d82d972f6c9a91b01c13b9','{"at":"2026-12-31T11:55:24.235Z","kind":"card.posted","run":"run_663ecb2d82d972f6c9a91b01c13b9","request":"req_663ecb2d830a2920b7fafa735fa8f","to":"slack:C0OPS","problem":null}','4a8e5dfd163179263aae42b9dcafc86895680805cdc98cf71b8351ae5faed4c7');
INSERT INTO "audit" VALUES(39,'card.posted','run_663ecb2d82d972f6c9a91b01c13b9','{"at":"2026-12-31T11:55:24.259Z","kind":"card.posted","run":"run_663ecb2d82d972f6c9a91b01c13b9","request":"req_663ecb2d830a2920b7fafa735fa8f","to":"wecom-chat:wrOps","problem":null}','3e64754e23d4722786a2b839ed09e4320676e23a3d1e236628baa73a0cb386a1');
INSERT INTO "audit" VALUES(40,'card.posted','run_663ecb2d82d972f6c9a91b01c13b9','{"at":"2026-12-31T11:55:24.267Z","kind":"card.posted","run":"run_663ecb2d82d972f6c9a91b01c13b9","request":"req_663ecb2d830a2920b7fafa735fa8f","to":"wecom:Bob","problem":null}','1cf25ec5b3283e8b991dddc143138c1f8943f9869edd83ae1517778269eb0b8c');
INSERT INTO "audit" VALUES(41,'run.started','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.279Z","kind":"run.started","run":"run_663ecb2d94635b02babd2b4e6612c","caller":"agent","workflow":"isolate-host","definition_hash":"f3ec0df46762e5f4930c85ca80652c12686cfc0233330dd7d117e5dfebfcdc8a","requesters":[]}','f54890803d5ea575d96c957b0428fb28c18d3854b3129d4eb183566ef8248097');
INSERT INTO "audit" VALUES(42,'operation.recorded','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.279Z","kind":"operation.recorded","run":"run_663ecb2d94635b02babd2b4e6612c","operation":"op_663ecb2d94635b02babd2b4e6612c_82393fa434ad","step":"look_up","intent_hash":"c19611fd10a3d258e6001d1593b1508a0dca5c2a401a799290b8a52ec67cc26d","method":"GET","where":"http://fleet.invalid/hosts/web-1 (fleet)","approvals":[]}','06fa795f515e9686d9d5a6537c2804ca6a3261cd8701f22d780966b40afe619e');
INSERT INTO "audit" VALUES(43,'operation.sending','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.279Z","kind":"operation.sending","run":"run_663ecb2d94635b02babd2b4e6612c","operation":"op_663ecb2d94635b02babd2b4e6612c_82393fa434ad","step":"look_up","tries":1}','19ffddf459134b0e9f686aa46849996a0a342270a044d4ec5525f73e275731c2');
INSERT INTO "audit" VALUES(44,'operation.succeeded','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.304Z","kind":"operation.succeeded","run":"run_663ecb2d94635b02babd2b4e6612c","operation":"op_663ecb2d94635b02babd2b4e6612c_82393fa434ad","step":"look_up","tries":1,"status":200,"problem":null}','d31ad42efd2fe425eefec10bfcdc9c2607f94cf51d8c527723a1348cb7fc696a');
INSERT INTO "audit" VALUES(45,'request.opened','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.304Z","kind":"request.opened","run":"run_663ecb2d94635b02babd2b4e6612c","request":"req_663ecb2d9ae991103ac8c29df6570","step":"review","fingerprint":"b156f2d0507cfc403642f43e838183f72b2b84c81404a314b7e0f6001fdd379b","policy":"default","expires_at":"2026-12-31T12:55:24.304Z","requesters":[],"changes":[]}','dd95eba2c412da84885a3abc34eeeb9896e02764c58f7764f52f56dd7729afce');
INSERT INTO "audit" VALUES(46,'card.posted','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.334Z","kind":"card.posted","run":"run_663ecb2d94635b02babd2b4e6612c","request":"req_663ecb2d9ae991103ac8c29df6570","to":"slack:C0OPS","problem":null}','4792b485518ddb9a10cef9a9b85b019517dd400c35e879b88a8fedd3e546fb7f');
INSERT INTO "audit" VALUES(47,'card.posted','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.355Z","kind":"card.posted","run":"run_663ecb2d94635b02babd2b4e6612c","request":"req_663ecb2d9ae991103ac8c29df6570","to":"wecom:Bob","problem":null}','32799a93bc2bba030bc4ee5d1361e58e1e60ec24056ec8c40f8d920310b38f4b');
INSERT INTO "audit" VALUES(48,'card.posted','run_663ecb2d94635b02babd2b4e6612c','{"at":"2026-12-31T11:55:24.355Z","kind":"card.posted","run":"run_663ecb2d94635b02babd2b4e6612c","request":"req_663ecb2d9ae991103ac8c29df6570","to":"wecom-chat:wrOps","problem":null}','f7aed1519ccb8b4589dcbc7f744fbb73b0a7bd57fd7d73c33304adbb730c2cb4');
INSERT INTO "audit" VALUES(49,'run.started','run_663ecb2da954b5f0d678c838e5112','{"at":"2026-12-31T11:55:24.365Z","kind":"run.started","run":"run_663ecb2da954b5f0d678c838e5112","caller":"agent","workflow":"classify-ticket","definition_hash":"3b889a29d684b5bd440087afed72f6cf1b9b924cf71e41e565a75879ef71a3f4","requesters":[]}','d0b273eb1fc99edbad5cbac8fd4aa6f62aecc3e7335cc67eb289d6f10eb00a96');
INSERT INTO "audit" VALUES(50,'request.opened','run_663ecb2da954b5f0d678c838e5112','{"at":"2026-12-31T11:55:24.365Z","kind":"request.opened","run":"run_663ecb2da954b5f0d678c838e5112","request":"req_663ecb2da992f5675a97133aadb63","step":"ask","fingerprint":"6b4020f9b1be4cb7f3136b4ddef2c48f6b2a25e162b24da23296e0ae757627b4","policy":"default","expires_at":"2026-12-31T15:55:24.365Z","requesters":[],"changes":[]}','d5d22d76dcdeea922cb2070df4c2bf7c1d0be635cf29a3423add9ba0a40f6fca');
INSERT INTO "audit" VALUES(51,'card.posted','run_663ecb2da954b5f0d678c838e5112','{"at":"2026-12-31T11:55:24.391Z","kind":"card.posted","run":"run_663ecb2da954b5f0d678c838e5112","request":"req_663ecb2da992f5675a97133aadb63","to":"slack:C0OPS","problem":null}','4663fdd54b640741d21811c355254c35381aea3d816c3501ac00b958ddd2729a');
INSERT INTO "audit" VALUES(52,'card.posted','run_663ecb2da954b5f0d678c838e5112','{"at":"2026-12-31T11:55:24.391Z","kind":"card.posted","run":"run_663ecb2da954b5f0d678c838e5112","request":"req_663ecb2da992f5675a97133aadb63","to":"wecom:Bob","problem":null}','fbadb351c4a499f97d74088631a0ce5ca4d7d0217ef9f6242d6f617b8a9aa5cd');
INSERT INTO "audit" VALUES(53,'card.posted','run_663ecb2da954b5f0d678c838e5112','{"at":"2026-12-31T11:55:24.399Z","kind":"card.posted","run":"run_663ecb2da954b5f0d678c838e5112","request":"req_663ecb2da992f5675a97133aadb63","to":"wecom-chat:wrOps","problem":null}','68b29775b2558b2c035f16f40af07600459e7d276580d5c723ebc55d348580c4');
INSERT INTO "audit" VALUES(54,'run.started','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.401Z","kind":"run.started","run":"run_663ecb2db23e820ae5dbf8dfa73b6","caller":"agent","workflow":"order-fulfilment","definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","requesters":[]}','ea02135e0af0fb2a52ed55980be48ca53d677e2830961e67c5eb68f4ad9290af');
INSERT INTO "audit" VALUES(55,'operation.recorded','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.401Z","kind":"operation.recorded","run":"run_663ecb2db23e820ae5dbf8dfa73b6","operation":"op_663ecb2db23e820ae5dbf8dfa73b6_6ba9f7875deb","step":"load","intent_hash":"13b476fe7f439f835dc6d4aabb12214b000bb410b07fc7a25b5cada9d3a6bf7b","method":"GET","where":"http://stock.invalid/orders/A2 (inventory)","approvals":[]}','5d075365755eb333a1e180a44ef35c05606c5de7005a62810f4a679fdf448e29');
INSERT INTO "audit" VALUES(56,'operation.sending','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.401Z","kind":"operation.sending","run":"run_663ecb2db23e820ae5dbf8dfa73b6","operation":"op_663ecb2db23e820ae5dbf8dfa73b6_6ba9f7875deb","step":"load","tries":1}','eb2352687cfd875ab074feb97a69da446b0e128facf4ea668fcd40710c09663a');
INSERT INTO "audit" VALUES(57,'operation.succeeded','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.420Z","kind":"operation.succeeded","run":"run_663ecb2db23e820ae5dbf8dfa73b6","operation":"op_663ecb2db23e820ae5dbf8dfa73b6_6ba9f7875deb","step":"load","tries":1,"status":200,"problem":null}','9e6d3f501dbd005c41ca8d90aaec3a2c2058d30f094944f98388c001935de8be');
INSERT INTO "audit" VALUES(58,'request.opened','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.420Z","kind":"request.opened","run":"run_663ecb2db23e820ae5dbf8dfa73b6","request":"req_663ecb2db728080c3d19896005e95","step":"review","fingerprint":"2383c71a4810d64afaae137b58a8fc86e99631920dabf94f95302d2fc78c3844","policy":"payments","expires_at":"2027-01-01T11:55:24.420Z","requesters":[],"changes":[]}','690d942727f823835ecfab76df867edcc2948f2710add0aeacf637ccdad8c518');
INSERT INTO "audit" VALUES(59,'card.posted','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.456Z","kind":"card.posted","run":"run_663ecb2db23e820ae5dbf8dfa73b6","request":"req_663ecb2db728080c3d19896005e95","to":"slack:C0OPS","problem":null}','9773ee32728700499a2fff4cd35e0fe84fac60f786e4f3fa56e7e8fcf5c2ae1e');
INSERT INTO "audit" VALUES(60,'card.posted','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.466Z","kind":"card.posted","run":"run_663ecb2db23e820ae5dbf8dfa73b6","request":"req_663ecb2db728080c3d19896005e95","to":"wecom-chat:wrOps","problem":null}','9884def466b1bdd87058d6ca5cdafbc66ef88d8af6e6b1edc63abdb2cb0a9082');
INSERT INTO "audit" VALUES(61,'card.posted','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.479Z","kind":"card.posted","run":"run_663ecb2db23e820ae5dbf8dfa73b6","request":"req_663ecb2db728080c3d19896005e95","to":"wecom:Bob","problem":null}','5d2a0722c4b28afe6f9e356da774d3cadbd95db628f8a1666821734b953090a4');
INSERT INTO "audit" VALUES(62,'request.voted','run_663ecb2db23e820ae5dbf8dfa73b6','{"at":"2026-12-31T11:55:24.489Z","kind":"request.voted","run":"run_663ecb2db23e820ae5dbf8dfa73b6","request":"req_663ecb2db728080c3d19896005e95","step":"review","fingerprint":"2383c71a4810d64afaae137b58a8fc86e99631920dabf94f95302d2fc78c3844","policy":"payments","expires_at":"2027-01-01T11:55:24.420Z","definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","policy_hash":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4","state_version":1,"actions":[{"operation":"op_663ecb2db23e820ae5dbf8dfa73b6_701f2e8d384a","summary":"Reserve the stock","method":"POST","where":"http://stock.invalid/reservations (inventory)"},{"operation":"op_663ecb2db23e820ae5dbf8dfa73b6_e9da17c76dc2","summary":"Charge the customer''s card","method":"POST","where":"http://payments.invalid/charges (payments)"},{"operation":"op_663ecb2db23e820ae5dbf8dfa73b6_097b833c8936","summary":"Ship the order","method":"POST","where":"http://shipping.invalid/shipments (shipping)"},{"operation":"op_663ecb2db23e820ae5dbf8dfa73b6_9c582999fde5","summary":"Tell the team","method":"POST","where":"http://group.invalid/… (team-group)"}],"actor":{"principal":"slack:U0ANN","via":"slack","credential":"signed Slack request"},"person":"ann","roles":["admin","approver"],"entitled_as":"ann","on_behalf_of":null,"stage":0,"decision":"approve","reason":""}','93510d1c3a44d4432b6cbbbdf39384df08d3b95fd620d4ce71a5082b8a64f46a');
CREATE TABLE audit_head (
	id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_head" VALUES(1,62,'93510d1c3a44d4432b6cbbbdf39384df08d3b95fd620d4ce71a5082b8a64f46a');
CREATE TABLE cases (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	history TEXT NOT NULL, 
	opened_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cases" VALUES('case_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2','run_663ecb2afc844cf82f0af28d20ecd','open','unknown',1,'[]',1.79871812391777610782e+09);
CREATE TABLE definitions (
	hash TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "definitions" VALUES('3b889a29d684b5bd440087afed72f6cf1b9b924cf71e41e565a75879ef71a3f4','# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Classify a ticket
description: An agent proposes a queue for a ticket. A person is asked only when the agent is unsure.

triggers:
  - type: manual
    inputs:
      properties:
        ticket: {type: string, title: The ticket, minLength: 1, maxLength: 2000}
        queue: {type: string, title: The agent''s guess, enum: [billing, security, technical]}
        confidence: {type: number, title: Its confidence (below 0.8 asks), minimum: 0, maximum: 1}
      required: [ticket, queue, confidence]

steps:
  - name: unsure
    type: if
    condition: "inputs.confidence < 0.8"
    steps:
      # With no `approved` field this is a form: submitting it lets the run go on.
      - name: ask
        type: waitForInput
        timeout: 4h
        with:
          message: |
            ## Which queue is this ticket for?
            {{ inputs.ticket }}

            The agent guesses {{ inputs.queue }}, with confidence {{ inputs.confidence }}.
          schema:
            properties:
              queue: {type: string, title: Queue, enum: [billing, security, technical]}
            required: [queue]

  # The caller reads this from the execution''s `outputs`.
  - name: result
    type: workflow.output
    with:
      queue: "{{ steps.ask.output.response.queue | default: inputs.queue }}"
      decided_by: "{{ steps.ask.output.respondedBy | default: ''the agent'' }}"
');
INSERT INTO "definitions" VALUES('1f93932e08e4fdf07b0f6207fe809ed008608c6083086692149e57a5d11eba53','# Start it with `nodgate run hello`. It calls no other system.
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
');
INSERT INTO "definitions" VALUES('f3ec0df46762e5f4930c85ca80652c12686cfc0233330dd7d117e5dfebfcdc8a','# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Isolate a host
description: A detection asks to cut a machine off the network. A person sees whose it is before that happens.

triggers:
  - type: manual
    inputs:
      properties:
        host: {type: string, title: Host, pattern: "^[a-z0-9-]+$"}
        finding: {type: string, title: What was detected, minLength: 1, maxLength: 500}
      required: [host, finding]

steps:
  - name: look_up
    type: http
    connector-id: fleet
    with: {path: "/hosts/{{ inputs.host }}"}

  - name: review
    type: waitForApproval
    timeout: 1h
    with:
      message: |
        ## Isolate {{ inputs.host }}?
        {{ inputs.finding }}

        Used for: {{ steps.look_up.output.data.role }}
      # Read again before acting. If the host has been given another job meanwhile, the approvers are asked anew.
      watch: [steps.look_up.output.data.role]

  - name: isolate
    type: http
    connector-id: fleet
    effect:
      summary: Cut the host off the network
    with:
      method: POST
      path: /hosts/{{ inputs.host }}/isolate
    # If the reply is lost, ask whether it happened rather than send it again.
    reconcile:
      with: {path: "/actions/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: done"
      absent-when: "response.status: 404"
      retry: {max-attempts: 2, delay: 500ms}

  - name: tell_team
    type: http
    connector-id: team-group
    effect:
      summary: Tell the team
      irreversible: true
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: "{{ inputs.host }} is isolated. Approved by {{ steps.review.output.respondedBy }}."
    # The host is contained whether or not the notice arrives.
    on-failure: {continue: true}
');
INSERT INTO "definitions" VALUES('39eadf0641b14603422a6ee85d72e4577928bbeda9817ece7707115eb82b25d1','# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Escalate to on-call
description: The team is asked to roll a release back. If nobody answers in time, the person on call chooses what to do.

triggers:
  - type: manual
    inputs:
      properties:
        host: {type: string, title: Host, pattern: "^[a-z0-9-]+$"}
        alert: {type: string, title: The alert (leave it 20 s to escalate), minLength: 1, maxLength: 500}
      required: [host, alert]

steps:
  - name: ask_team
    type: waitForApproval
    timeout: 20s # short enough to watch; a real team needs minutes
    with:
      message: |
        ## Roll back the release on {{ inputs.host }}?
        {{ inputs.alert }}
    on-failure:
      continue: true
      # Steps after an expired gate stay withheld, so whatever the on-call person can choose is inside the fallback.
      fallback:
        - name: ask_on_call
          type: waitForInput
          timeout: 30m
          with:
            policy: on-call
            message: |
              ## The team did not answer. What should happen to {{ inputs.host }}?
              {{ inputs.alert }}
            schema:
              properties:
                action: {type: string, title: Action, enum: [roll back, restart, leave it]}
              required: [action]

        - name: route
          type: switch
          expression: "{{ steps.ask_on_call.output.response.action }}"
          cases:
            - match: roll back
              steps:
                - name: on_call_roll_back
                  type: http
                  connector-id: fleet
                  effect: {summary: Roll back the release}
                  with: {method: POST, path: "/hosts/{{ inputs.host }}/roll-back"}
            - match: restart
              steps:
                - name: on_call_restart
                  type: http
                  connector-id: fleet
                  effect: {summary: Restart the host}
                  with: {method: POST, path: "/hosts/{{ inputs.host }}/restart"}

  - name: roll_back
    type: http
    connector-id: fleet
    effect: {summary: Roll back the release}
    with: {method: POST, path: "/hosts/{{ inputs.host }}/roll-back"}
');
INSERT INTO "definitions" VALUES('0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea','# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Fulfil a large order
description: Reserve stock, charge, ship and announce. If a step is refused, those before it are undone.

triggers:
  - type: manual
    inputs:
      properties:
        order: {type: string, title: Order, pattern: "^[A-Za-z0-9-]+$"}
      required: [order]

steps:
  - name: load
    type: http
    connector-id: inventory
    with: {method: GET, path: "/orders/{{ inputs.order }}"}

  - name: review
    type: waitForApproval
    with:
      message: |
        ## Charge and ship order {{ inputs.order }}?
        The order comes to {{ steps.load.output.data.cents }} cents.
      policy: payments
      watch: [steps.load.output.data.cents]   # read again before acting; a change voids the approval

  - name: reserve
    type: http
    connector-id: inventory
    with:
      method: POST
      path: /reservations
      body: {order: "{{ inputs.order }}"}
    effect:
      summary: Reserve the stock
    compensate:
      with: {method: DELETE, path: "/reservations/{{ steps.reserve.output.data.id }}"}

  - name: charge
    type: http
    connector-id: payments
    timeout: 10s
    with:
      method: POST
      path: /charges
      body: {order: "{{ inputs.order }}", cents: "${{ steps.load.output.data.cents }}"}
    effect:
      summary: Charge the customer''s card
      cost: "{{ steps.load.output.data.cents }} cents"
    on-failure:
      retry: {max-attempts: 3, delay: 200ms}
    reconcile:
      with: {method: GET, path: "/charges/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: settled"   # this response then becomes the step''s output
      absent-when: "response.status: 404"
      retry: {max-attempts: 3, delay: 500ms}
    compensate:
      priority: 10                                     # higher goes first; ties go in reverse order
      with:
        method: POST
        path: /refunds
        body: {charge: "{{ steps.charge.output.data.id }}"}
      retry: {max-attempts: 2, delay: 200ms}

  - name: ship
    type: http
    connector-id: shipping
    with:
      method: POST
      path: /shipments
      body: {order: "{{ inputs.order }}"}
    effect:
      summary: Ship the order
    compensate:
      with: {method: POST, path: "/shipments/{{ steps.ship.output.data.id }}/cancel"}

  - name: announce
    type: http
    connector-id: team-group
    with:
      method: POST
      body: {msgtype: text, text: {content: "Order {{ inputs.order }} has shipped."}}
    effect:
      summary: Tell the team
      irreversible: true
');
INSERT INTO "definitions" VALUES('ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef','# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Weekly report
description: An agent drafts a report. Once a person approves it, it goes to the team''s WeCom group.

triggers:
  - type: manual
    inputs:
      properties:
        draft:
          type: string
          title: The agent''s draft
          minLength: 1
          maxLength: 10000
      required: [draft]

steps:
  - name: review
    type: waitForInput
    timeout: 24h
    with:
      message: |
        ## Publish the weekly report?
        {{ inputs.draft }}
      schema:
        properties:
          approved: {type: boolean}
          notes: {type: string, description: At most 200 characters., maxLength: 200}
        required: [approved]

  # No `if` is needed: a rejection or a timeout withholds every step after the gate.
  - name: publish
    type: http
    connector-id: team-group
    effect:
      summary: Post to the team''s group
      irreversible: true
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: |-
            {{ inputs.draft }}

            Approved by {{ steps.review.output.respondedBy }}
            Note: {{ steps.review.output.response.notes }}
          mentioned_list: ["@all"]
');
CREATE TABLE delegations (
	id TEXT NOT NULL, 
	grantor TEXT NOT NULL, 
	delegate TEXT NOT NULL, 
	policies TEXT NOT NULL, 
	ends_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	address TEXT NOT NULL, 
	personal BOOLEAN NOT NULL, 
	purpose TEXT NOT NULL, 
	state TEXT NOT NULL, 
	memo TEXT NOT NULL, 
	problem TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deliveries" VALUES('req_663ecb2b04abadf0aaaa274e5e723-bf5049a56cb6','req_663ecb2b04abadf0aaaa274e5e723','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718121.622309","look":"6f3ed35cf5b2c55f"}',NULL,1.79871812158438301081e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2b04abadf0aaaa274e5e723-bc1caa47c82c','req_663ecb2b04abadf0aaaa274e5e723','wecom:Bob',0,'ask','posted','{"parts":1,"said":"✅ 已批准 · ⚠ 结果未知，未重发"}',NULL,1.79871812158438301081e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2b04abadf0aaaa274e5e723-3a3f2587ade3','req_663ecb2b04abadf0aaaa274e5e723','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"✅ 已批准 · ⚠ 结果未知，未重发"}',NULL,1.79871812158438301081e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d58a86baf3fd45cb9e0be3-cda77354fe75','req_663ecb2d58a86baf3fd45cb9e0be3','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.053001","look":"8470ace3a43a271b"}',NULL,1.79871812403382325172e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d61e5835a25350f3727a4f-657651058159','req_663ecb2d61e5835a25350f3727a4f','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.093598","look":"8470ace3a43a271b"}',NULL,1.79871812407127094272e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d61e5835a25350f3727a4f-6e61d9b4d2ee','req_663ecb2d61e5835a25350f3727a4f','wecom:Bob',0,'ask','posted','{"parts":1,"edit_code":"rc_000013","said":"等待中"}',NULL,1.79871812407127094272e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d61e5835a25350f3727a4f-1ab728c56dd9','req_663ecb2d61e5835a25350f3727a4f','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812407127094272e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d733dde1177ba996525086-19185d8aa6e3','req_663ecb2d733dde1177ba996525086','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.166000","look":"8470ace3a43a271b"}',NULL,1.79871812414016914367e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d733dde1177ba996525086-acffd921bb24','req_663ecb2d733dde1177ba996525086','wecom:Bob',0,'ask','posted','{"parts":1,"edit_code":"rc_000018","said":"等待中"}',NULL,1.79871812414016914367e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d733dde1177ba996525086-4ec718b226b8','req_663ecb2d733dde1177ba996525086','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812414016914367e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d830a2920b7fafa735fa8f-c753d2514ca6','req_663ecb2d830a2920b7fafa735fa8f','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.227886","look":"8470ace3a43a271b"}',NULL,1.79871812420749258997e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d830a2920b7fafa735fa8f-3f328410e10d','req_663ecb2d830a2920b7fafa735fa8f','wecom:Bob',0,'ask','posted','{"parts":1,"edit_code":"rc_000023","said":"等待中"}',NULL,1.79871812420749258997e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d830a2920b7fafa735fa8f-5897fb446d40','req_663ecb2d830a2920b7fafa735fa8f','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812420749258997e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d9ae991103ac8c29df6570-935edf8f3900','req_663ecb2d9ae991103ac8c29df6570','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.329142","look":"8470ace3a43a271b"}',NULL,1.79871812430470061306e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d9ae991103ac8c29df6570-34ba1b781ae7','req_663ecb2d9ae991103ac8c29df6570','wecom:Bob',0,'ask','posted','{"parts":1,"edit_code":"rc_000028","said":"等待中"}',NULL,1.79871812430470061306e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2d9ae991103ac8c29df6570-f0c0cb637599','req_663ecb2d9ae991103ac8c29df6570','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812430470061306e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2da992f5675a97133aadb63-3862ee51082d','req_663ecb2da992f5675a97133aadb63','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.388047","look":"8470ace3a43a271b"}',NULL,1.79871812436510586743e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2da992f5675a97133aadb63-6e7f773a1253','req_663ecb2da992f5675a97133aadb63','wecom:Bob',0,'ask','posted','{"edit_code":"rc_000031","said":"等待中"}',NULL,1.79871812436510586743e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2da992f5675a97133aadb63-e553dfd12a2d','req_663ecb2da992f5675a97133aadb63','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812436510586743e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2db728080c3d19896005e95-0edb5a86ffc8','req_663ecb2db728080c3d19896005e95','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798718124.447899","look":"e4c812aac9c62cca"}',NULL,1.79871812442037630084e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2db728080c3d19896005e95-0c5cce024c39','req_663ecb2db728080c3d19896005e95','wecom:Bob',0,'ask','posted','{"parts":1,"edit_code":"rc_000037","said":"等待中"}',NULL,1.79871812442037630084e+09);
INSERT INTO "deliveries" VALUES('req_663ecb2db728080c3d19896005e95-9b703919fb76','req_663ecb2db728080c3d19896005e95','wecom-chat:wrOps',0,'ask','posted','{"parts":1,"edit_code":null,"said":"等待中"}',NULL,1.79871812442037630084e+09);
CREATE TABLE nonces (
	system TEXT NOT NULL, 
	nonce TEXT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (system, nonce)
);
CREATE TABLE operations (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	state TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	intent_hash TEXT NOT NULL, 
	tries TEXT NOT NULL, 
	receipt TEXT, 
	outcome TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "operations" VALUES('op_663ecb2afc844cf82f0af28d20ecd_6ba9f7875deb','run_663ecb2afc844cf82f0af28d20ecd','load','succeeded','{"call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A1","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A1 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]},"is_write":false,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','95bbc284db3bec1c0f38cefa6c78633b20e833d62e23879739e1346cdded5943','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79871812155421423916e+09);
INSERT INTO "operations" VALUES('op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a','run_663ecb2afc844cf82f0af28d20ecd','reserve','succeeded','{"call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"POST","path":"/reservations","headers":{"Content-Type":"application/json"},"bodies":["{\"order\":\"A1\"}"],"where":"http://stock.invalid/reservations (inventory)","text":"{\n  \"order\": \"A1\"\n}","mentions":[],"lane":"connector:inventory","rate_limits":[]},"is_write":true,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{"steps":{}},"approvals":["req_663ecb2b04abadf0aaaa274e5e723"],"watches":[{"request_id":"req_663ecb2b04abadf0aaaa274e5e723","step":"load","call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A1","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A1 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]},"paths":["steps.load.output.data.cents"]}],"lookup":null,"handler":{"connector":"inventory","params":{"url":null,"path":"/reservations/{{ steps.reserve.output.data.id }}","method":"DELETE","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','5af7f9e6c33117394fca8bc83ca4ea6c4c5d6fa198818e1fb5a55ab5802c035c','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"id":"r1"}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79871812173532414432e+09);
INSERT INTO "operations" VALUES('op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a_undo','run_663ecb2afc844cf82f0af28d20ecd','reserve','registered','{"call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"DELETE","path":"/reservations/r1","headers":{},"bodies":[null],"where":"http://stock.invalid/reservations/r1 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]},"is_write":true,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663ecb2b04abadf0aaaa274e5e723"],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"id":"r1"}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":1,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','5face69a1eb689df048138f0c2f2a06d43ea1f024579efe518d2355ee609f52a','{"sent":0,"failures":0,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79871812177844190598e+09);
INSERT INTO "operations" VALUES('op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2','run_663ecb2afc844cf82f0af28d20ecd','charge','unknown','{"call":{"connector":"payments","target":"878aa8c0c757d74cffdc4d5e6114c77a","method":"POST","path":"/charges","headers":{"Content-Type":"application/json"},"bodies":["{\"order\":\"A1\",\"cents\":4200}"],"where":"http://payments.invalid/charges (payments)","text":"{\n  \"order\": \"A1\",\n  \"cents\": 4200\n}","mentions":[],"lane":"connector:payments","rate_limits":[]},"is_write":true,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","timeout":10.0,"backoff":{"retries":3,"delay":0.2,"multiplier":1.0,"longest":3600.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{"steps":{}},"approvals":["req_663ecb2b04abadf0aaaa274e5e723"],"watches":[{"request_id":"req_663ecb2b04abadf0aaaa274e5e723","step":"load","call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A1","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A1 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]},"paths":["steps.load.output.data.cents"]}],"lookup":{"connector":"payments","params":{"url":null,"path":"/charges/by-key/{{ operation.idempotency_key }}","method":"GET","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":3,"delay":0.5,"multiplier":1.0,"longest":3600.0,"jitter":false,"condition":null},"succeeded_when":"response.data.state: settled","absent_when":"response.status: 404","failed_when":null},"handler":{"connector":"payments","params":{"url":null,"path":"/refunds","method":"POST","headers":{},"query":{},"body":{"charge":"{{ steps.charge.output.data.id }}"}},"timeout":30.0,"backoff":{"retries":2,"delay":0.2,"multiplier":1.0,"longest":3600.0,"jitter":false,"condition":null},"ordering":{"priority":10,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','fe65453e89bd5f7e2270d105900289156958030de7e7ac2a14136873326f4be7','{"sent":1,"failures":1,"part":0,"in_doubt":true,"looks":4,"has_case":true,"conceded":false,"restored_at_try":null}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"the outcome is unknown: the lookup''s answer [200] settles nothing","details":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Thu, 31 Dec 2026 11:55:23 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"voided":null,"changes":[],"fresh_reads":{}}',1.79871812177844190598e+09);
INSERT INTO "operations" VALUES('op_663ecb2d94635b02babd2b4e6612c_82393fa434ad','run_663ecb2d94635b02babd2b4e6612c','look_up','succeeded','{"call":{"connector":"fleet","target":"bf7ac9948f243e5a2e9c20429d0986f3","method":"GET","path":"/hosts/web-1","headers":{},"bodies":[null],"where":"http://fleet.invalid/hosts/web-1 (fleet)","text":"","mentions":[],"lane":"connector:fleet","rate_limits":[]},"is_write":false,"definition_hash":"f3ec0df46762e5f4930c85ca80652c12686cfc0233330dd7d117e5dfebfcdc8a","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','c19611fd10a3d258e6001d1593b1508a0dca5c2a401a799290b8a52ec67cc26d','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"role":"web"}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79871812427932500832e+09);
INSERT INTO "operations" VALUES('op_663ecb2db23e820ae5dbf8dfa73b6_6ba9f7875deb','run_663ecb2db23e820ae5dbf8dfa73b6','load','succeeded','{"call":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A2","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A2 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]},"is_write":false,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','13b476fe7f439f835dc6d4aabb12214b000bb410b07fc7a25b5cada9d3a6bf7b','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}},"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.79871812440161442762e+09);
CREATE TABLE outbox (
	id TEXT NOT NULL, 
	receiver TEXT NOT NULL, 
	type TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE requests (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	policy TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	intent TEXT NOT NULL, 
	question TEXT NOT NULL, 
	ballot TEXT NOT NULL, 
	progress TEXT, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	closed_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "requests" VALUES('req_663ecb2b04abadf0aaaa274e5e723','run_663ecb2afc844cf82f0af28d20ecd',1,'approved','payments','e4a3dc0eb0b3f4fc046526f94e95c0a26d0bd411f4ae29c23f4d7614bbd9ccd7','{"run":"run_663ecb2afc844cf82f0af28d20ecd","step":"review","step_run":"run_663ecb2afc844cf82f0af28d20ecd-2","state_version":1,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","policy":"payments","policy_hash":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4","question_hash":"1c47c27459aa4fca4cf6bbe95b374841aaa066e400f2fe009a382a2ed650a909","covered_steps":["reserve","charge","ship","announce"],"values":{"inputs":{"order":"A1"},"steps":{"load":{"output":{"data":{"cents":4200}}}}},"watched":{"steps.load.output.data.cents":4200},"actions":[{"step":"reserve","operation_id":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","summary":"Reserve the stock","connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"POST","where":"http://stock.invalid/reservations (inventory)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A1\"\n}","mentions":[],"cost":"","undo":"compensated","undo_by":"DELETE http://stock.invalid/reservations/⟦reserve.output.data.id⟧ (inventory)","conditional":false,"repeated":false},{"step":"charge","operation_id":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","summary":"Charge the customer''s card","connector":"payments","target":"878aa8c0c757d74cffdc4d5e6114c77a","method":"POST","where":"http://payments.invalid/charges (payments)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A1\",\n  \"cents\": 4200\n}","mentions":[],"cost":"4200 cents","undo":"compensated","undo_by":"POST http://payments.invalid/refunds (payments)","conditional":false,"repeated":false},{"step":"ship","operation_id":"op_663ecb2afc844cf82f0af28d20ecd_097b833c8936","summary":"Ship the order","connector":"shipping","target":"4aa728fc8e16362ecfd084892f015609","method":"POST","where":"http://shipping.invalid/shipments (shipping)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A1\"\n}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shipping.invalid/shipments/⟦ship.output.data.id⟧/cancel (shipping)","conditional":false,"repeated":false},{"step":"announce","operation_id":"op_663ecb2afc844cf82f0af28d20ecd_9c582999fde5","summary":"Tell the team","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"Order A1 has shipped.","mentions":[],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Fulfil a large order","requester":"agent","title":"Charge and ship order A1?","evidence":"The order comes to 4200 cents.","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"slack:U0ANN","via":"slack","credential":"signed Slack request"},"who":"ann","name":"ann","seat":"ann","basis":"ann","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":"4e2aa76116a2bece","at":1798718121.6800482},{"actor":{"principal":"slack:U0BOB","via":"slack","credential":"signed Slack request"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":"4e2aa76116a2bece","at":1798718121.7353241}],"stage":0,"stage_began_at":1798718121.584383,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}','{"result":"unknown","steps":{"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a":["reserve","succeeded"],"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2":["charge","unknown"]},"problem":"the outcome is unknown: the lookup''s answer [200] settles nothing"}',1.79871812158438301081e+09,1.79880452158438301083e+09,1.79871812173532414432e+09);
INSERT INTO "requests" VALUES('req_663ecb2d58a86baf3fd45cb9e0be3','run_663ecb2d5873b3d5ebc7108746ade',1,'pending','trial','d2b8d018e2f89a97109bedbc6c28f569a3dd345f6d06fbd79d9323cfe6d1a98f','{"run":"run_663ecb2d5873b3d5ebc7108746ade","step":"review","step_run":"run_663ecb2d5873b3d5ebc7108746ade-1","state_version":0,"definition_hash":"1f93932e08e4fdf07b0f6207fe809ed008608c6083086692149e57a5d11eba53","policy":"trial","policy_hash":"b722e5412d0fc3c4a0e47c6b303ddc999d14e1501aab93f02abec3c01e91b37f","question_hash":"dbe09e13702a671642d426b09c4aaac67f45da3856908e0200287767758aa4fa","covered_steps":["greet"],"values":{"inputs":{"greeting":"Hello from nodgate"}},"watched":{},"actions":[],"on_decline":[]}','{"workflow":"Hello","requester":"agent","title":"Record this greeting?","evidence":"Hello from nodgate","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.0338233,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812403382325172e+09,1.79880452403382325174e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2d61e5835a25350f3727a4f','run_663ecb2d61987a881984e66b38f71',1,'pending','default','f71c28aaae0c02525c46edf50832f01494a6f5106823dba1888e3c46a6baee3e','{"run":"run_663ecb2d61987a881984e66b38f71","step":"review","step_run":"run_663ecb2d61987a881984e66b38f71-1","state_version":0,"definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","policy":"default","policy_hash":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b","question_hash":"bb3666258773c2cdd494df676a1b429b1263e2d837ad72e37383fa42869695c9","covered_steps":["publish"],"values":{"inputs":{"draft":"本周 pears rose 4%."},"steps":{}},"watched":{},"actions":[{"step":"publish","operation_id":"op_663ecb2d61987a881984e66b38f71_88273a824706","summary":"Post to the team''s group","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"本周 pears rose 4%.\n\nApproved by ⟦approver⟧\nNote: ⟦notes⟧","mentions":["@all"],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Weekly report","requester":"agent","title":"Publish the weekly report?","evidence":"本周 pears rose 4%.","is_approval":true,"form":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.071271,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812407127094272e+09,1.79880452407127094265e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2d733dde1177ba996525086','run_663ecb2d726a257bafc690760333f',1,'pending','default','2d1a7de01dbe03a285c47364e5e79087c0372cb53ff178b6c534d4b6f2afa96d','{"run":"run_663ecb2d726a257bafc690760333f","step":"review","step_run":"run_663ecb2d726a257bafc690760333f-1","state_version":0,"definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","policy":"default","policy_hash":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b","question_hash":"dd787c858359efb598770559e30f332c3be2fc1d85894a3b6bf2d4a5a882913e","covered_steps":["publish"],"values":{"inputs":{"draft":"Plums fell."},"steps":{}},"watched":{},"actions":[{"step":"publish","operation_id":"op_663ecb2d726a257bafc690760333f_88273a824706","summary":"Post to the team''s group","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"Plums fell.\n\nApproved by ⟦approver⟧\nNote: ⟦notes⟧","mentions":["@all"],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Weekly report","requester":"agent","title":"Publish the weekly report?","evidence":"Plums fell.","is_approval":true,"form":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.1401691,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812414016914367e+09,1.79880452414016914373e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2d830a2920b7fafa735fa8f','run_663ecb2d82d972f6c9a91b01c13b9',1,'pending','default','f38289fa6d81488661794e2fdb380664c4367a68a70f2ade59c8682da00ea6e7','{"run":"run_663ecb2d82d972f6c9a91b01c13b9","step":"review","step_run":"run_663ecb2d82d972f6c9a91b01c13b9-1","state_version":0,"definition_hash":"ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef","policy":"default","policy_hash":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b","question_hash":"dcba4f837b6943d8c480081e8532e407f3c4bc122b13c0fa01567e08cf5135a2","covered_steps":["publish"],"values":{"inputs":{"draft":"Never sent."},"steps":{}},"watched":{},"actions":[{"step":"publish","operation_id":"op_663ecb2d82d972f6c9a91b01c13b9_88273a824706","summary":"Post to the team''s group","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"Never sent.\n\nApproved by ⟦approver⟧\nNote: ⟦notes⟧","mentions":["@all"],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Weekly report","requester":"agent","title":"Publish the weekly report?","evidence":"Never sent.","is_approval":true,"form":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.2074926,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812420749258997e+09,1.7988045242074925899e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2d9ae991103ac8c29df6570','run_663ecb2d94635b02babd2b4e6612c',1,'pending','default','b156f2d0507cfc403642f43e838183f72b2b84c81404a314b7e0f6001fdd379b','{"run":"run_663ecb2d94635b02babd2b4e6612c","step":"review","step_run":"run_663ecb2d94635b02babd2b4e6612c-2","state_version":1,"definition_hash":"f3ec0df46762e5f4930c85ca80652c12686cfc0233330dd7d117e5dfebfcdc8a","policy":"default","policy_hash":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b","question_hash":"a456ec82cade6889e34a063c1e47342aae5138207d693ae8ddfc3c730430785d","covered_steps":["isolate","tell_team"],"values":{"inputs":{"host":"web-1"},"steps":{}},"watched":{"steps.look_up.output.data.role":"web"},"actions":[{"step":"isolate","operation_id":"op_663ecb2d94635b02babd2b4e6612c_34b46becf10e","summary":"Cut the host off the network","connector":"fleet","target":"bf7ac9948f243e5a2e9c20429d0986f3","method":"POST","where":"http://fleet.invalid/hosts/web-1/isolate (fleet)","headers":{},"text":"","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false},{"step":"tell_team","operation_id":"op_663ecb2d94635b02babd2b4e6612c_ad71aa965f2f","summary":"Tell the team","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"web-1 is isolated. Approved by ⟦approver⟧.","mentions":[],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Isolate a host","requester":"agent","title":"Isolate web-1?","evidence":"A beacon\n\nUsed for: web","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.3047006,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812430470061306e+09,1.79872172430470061302e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2da992f5675a97133aadb63','run_663ecb2da954b5f0d678c838e5112',1,'pending','default','6b4020f9b1be4cb7f3136b4ddef2c48f6b2a25e162b24da23296e0ae757627b4','{"run":"run_663ecb2da954b5f0d678c838e5112","step":"ask","step_run":"run_663ecb2da954b5f0d678c838e5112-2","state_version":0,"definition_hash":"3b889a29d684b5bd440087afed72f6cf1b9b924cf71e41e565a75879ef71a3f4","policy":"default","policy_hash":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b","question_hash":"fafbb4445b6528449554d02ed775cbcb1fd3a528b9ec23809a0b00c58acb9c2a","covered_steps":["result"],"values":{"inputs":{"queue":"billing"},"steps":{}},"watched":{},"actions":[],"on_decline":[]}','{"workflow":"Classify a ticket","requester":"agent","title":"Which queue is this ticket for?","evidence":"Charged twice\n\nThe agent guesses billing, with confidence 0.5.","is_approval":false,"form":{"properties":{"queue":{"type":"string","title":"Queue","enum":["billing","security","technical"]}},"required":["queue"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798718124.3651059,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812436510586743e+09,1.79873252436510586735e+09,NULL);
INSERT INTO "requests" VALUES('req_663ecb2db728080c3d19896005e95','run_663ecb2db23e820ae5dbf8dfa73b6',1,'pending','payments','2383c71a4810d64afaae137b58a8fc86e99631920dabf94f95302d2fc78c3844','{"run":"run_663ecb2db23e820ae5dbf8dfa73b6","step":"review","step_run":"run_663ecb2db23e820ae5dbf8dfa73b6-2","state_version":1,"definition_hash":"0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea","policy":"payments","policy_hash":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4","question_hash":"51ed1c345df47f1b5ad9e15211cf49f751e2e7e15c4059e7839791269701adbd","covered_steps":["reserve","charge","ship","announce"],"values":{"inputs":{"order":"A2"},"steps":{"load":{"output":{"data":{"cents":4200}}}}},"watched":{"steps.load.output.data.cents":4200},"actions":[{"step":"reserve","operation_id":"op_663ecb2db23e820ae5dbf8dfa73b6_701f2e8d384a","summary":"Reserve the stock","connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"POST","where":"http://stock.invalid/reservations (inventory)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A2\"\n}","mentions":[],"cost":"","undo":"compensated","undo_by":"DELETE http://stock.invalid/reservations/⟦reserve.output.data.id⟧ (inventory)","conditional":false,"repeated":false},{"step":"charge","operation_id":"op_663ecb2db23e820ae5dbf8dfa73b6_e9da17c76dc2","summary":"Charge the customer''s card","connector":"payments","target":"878aa8c0c757d74cffdc4d5e6114c77a","method":"POST","where":"http://payments.invalid/charges (payments)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A2\",\n  \"cents\": 4200\n}","mentions":[],"cost":"4200 cents","undo":"compensated","undo_by":"POST http://payments.invalid/refunds (payments)","conditional":false,"repeated":false},{"step":"ship","operation_id":"op_663ecb2db23e820ae5dbf8dfa73b6_097b833c8936","summary":"Ship the order","connector":"shipping","target":"4aa728fc8e16362ecfd084892f015609","method":"POST","where":"http://shipping.invalid/shipments (shipping)","headers":{"Content-Type":"application/json"},"text":"{\n  \"order\": \"A2\"\n}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shipping.invalid/shipments/⟦ship.output.data.id⟧/cancel (shipping)","conditional":false,"repeated":false},{"step":"announce","operation_id":"op_663ecb2db23e820ae5dbf8dfa73b6_9c582999fde5","summary":"Tell the team","connector":"team-group","target":"76186c176b65d159ccb5f89808a7d404","method":"POST","where":"http://group.invalid/… (team-group)","headers":{"Content-Type":"application/json"},"text":"Order A2 has shipped.","mentions":[],"cost":"","undo":"irreversible","undo_by":"","conditional":false,"repeated":false}],"on_decline":[]}','{"workflow":"Fulfil a large order","requester":"agent","title":"Charge and ship order A2?","evidence":"The order comes to 4200 cents.","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"slack:U0ANN","via":"slack","credential":"signed Slack request"},"who":"ann","name":"ann","seat":"ann","basis":"ann","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":"5cf892a156aa6ccd","at":1798718124.4899821}],"stage":0,"stage_began_at":1798718124.4203763,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":""}',NULL,1.79871812442037630084e+09,1.79880452442037630077e+09,NULL);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	workflow_id TEXT NOT NULL, 
	definition_hash TEXT NOT NULL, 
	status TEXT NOT NULL, 
	outcome TEXT, 
	error TEXT, 
	started_by TEXT NOT NULL, 
	triggered_by TEXT NOT NULL, 
	idempotency_key TEXT, 
	body_hash TEXT, 
	concurrency_key TEXT, 
	checkpoint TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	pruned_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('run_663ecb2afc844cf82f0af28d20ecd','order-fulfilment','0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea','waiting',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"order":"A1"},"metadata":{},"requesters":[],"steps":{"load":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}}},"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"ann, bob","respondedAt":"2026-12-31T11:55:21.735Z","channel":"slack"}},"reserve":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"id":"r1"}}}},"variables":{},"cursor":{"at":3,"step":{"guard":true,"position":4}},"positions":4,"live":{"4":{"position":4,"name":"charge","type":"http","status":"waiting","input":{"method":"POST","url":"http://payments.invalid/charges (payments)","body":"{\n  \"order\": \"A1\",\n  \"cents\": 4200\n}"},"output":null,"error":null,"withheld":false,"operation":"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2","started_at":1798718121.778442,"finished_at":null}},"choices":{},"reads":{"load":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A1","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A1 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]}},"grants":[{"step":"review","step_run":"run_663ecb2afc844cf82f0af28d20ecd-2","request_id":"req_663ecb2b04abadf0aaaa274e5e723","verdict":"approved","path":[],"names":{}}],"asking":null,"requests":1,"epoch":0,"cards":{"req_663ecb2b04abadf0aaaa274e5e723":{"result":"unknown","steps":{"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a":["reserve","succeeded"],"op_663ecb2afc844cf82f0af28d20ecd_e9da17c76dc2":["charge","unknown"]},"problem":"the outcome is unknown: the lookup''s answer [200] settles nothing"}},"cards_to_save":[],"compensations":1,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',6,1.79871812155421423916e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2d5873b3d5ebc7108746ade','hello','1f93932e08e4fdf07b0f6207fe809ed008608c6083086692149e57a5d11eba53','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"greeting":"Hello from nodgate"},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Record this greeting?\n\nHello from nodgate","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.0338233,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2d58a86baf3fd45cb9e0be3","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79871812403382325172e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2d61987a881984e66b38f71','weekly-report','ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"draft":"本周 pears rose 4%."},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForInput","status":"waiting_for_input","input":{"message":"Publish the weekly report?\n\n本周 pears rose 4%.","schema":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.071271,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2d61e5835a25350f3727a4f","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79871812407127094272e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2d726a257bafc690760333f','weekly-report','ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"draft":"Plums fell."},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForInput","status":"waiting_for_input","input":{"message":"Publish the weekly report?\n\nPlums fell.","schema":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.1401691,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2d733dde1177ba996525086","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79871812414016914367e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2d82d972f6c9a91b01c13b9','weekly-report','ce32f98c5cf8050fe46ea78fa1b66d2ce80e8a512d9046aa883e2672df556fef','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"draft":"Never sent."},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForInput","status":"waiting_for_input","input":{"message":"Publish the weekly report?\n\nNever sent.","schema":{"properties":{"approved":{"type":"boolean"},"notes":{"type":"string","description":"At most 200 characters.","maxLength":200}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.2074926,"finished_at":null}},"choices":{},"reads":{},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2d830a2920b7fafa735fa8f","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79871812420749258997e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2d94635b02babd2b4e6612c','isolate-host','f3ec0df46762e5f4930c85ca80652c12686cfc0233330dd7d117e5dfebfcdc8a','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"host":"web-1","finding":"A beacon"},"metadata":{},"requesters":[],"steps":{"look_up":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"role":"web"}}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Isolate web-1?\n\nA beacon\n\nUsed for: web","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.3047006,"finished_at":null}},"choices":{},"reads":{"look_up":{"connector":"fleet","target":"bf7ac9948f243e5a2e9c20429d0986f3","method":"GET","path":"/hosts/web-1","headers":{},"bodies":[null],"where":"http://fleet.invalid/hosts/web-1 (fleet)","text":"","mentions":[],"lane":"connector:fleet","rate_limits":[]}},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2d9ae991103ac8c29df6570","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',2,1.79871812427932500832e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2da954b5f0d678c838e5112','classify-ticket','3b889a29d684b5bd440087afed72f6cf1b9b924cf71e41e565a75879ef71a3f4','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"ticket":"Charged twice","queue":"billing","confidence":0.5},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1,"way":0,"body":{"step":{"guard":true,"position":2}}}},"positions":2,"live":{"1":{"position":1,"name":"unsure","type":"if","status":"running","input":null,"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.3651059,"finished_at":null},"2":{"position":2,"name":"ask","type":"waitForInput","status":"waiting_for_input","input":{"message":"Which queue is this ticket for?\n\nCharged twice\n\nThe agent guesses billing, with confidence 0.5.","schema":{"properties":{"queue":{"type":"string","title":"Queue","enum":["billing","security","technical"]}},"required":["queue"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.3651059,"finished_at":null}},"choices":{"unsure":0},"reads":{},"grants":[],"asking":{"step":"ask","request_id":"req_663ecb2da992f5675a97133aadb63","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',1,1.79871812436510586743e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663ecb2db23e820ae5dbf8dfa73b6','order-fulfilment','0f3cfdf1552cdf07be9a299e797afefa8d0e2c1832138ad1127d88cb9c2cadea','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{"order":"A2"},"metadata":{},"requesters":[],"steps":{"load":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Charge and ship order A2?\n\nThe order comes to 4200 cents.","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798718124.4203763,"finished_at":null}},"choices":{},"reads":{"load":{"connector":"inventory","target":"8c3b2c218bca1e9ac7f530472a7c6341","method":"GET","path":"/orders/A2","headers":{},"bodies":[null],"where":"http://stock.invalid/orders/A2 (inventory)","text":"","mentions":[],"lane":"connector:inventory","rate_limits":[]}},"grants":[],"asking":{"step":"review","request_id":"req_663ecb2db728080c3d19896005e95","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null}',2,1.79871812440161442762e+09,NULL,NULL);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	person TEXT NOT NULL, 
	method TEXT NOT NULL, 
	account TEXT, 
	credentials TEXT NOT NULL, 
	authenticated_at DOUBLE, 
	address TEXT NOT NULL, 
	browser TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE sign_in_trips (
	digest TEXT NOT NULL, 
	way_back TEXT NOT NULL, 
	again BOOLEAN NOT NULL, 
	began_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE step_runs (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (run_id, position)
);
INSERT INTO "step_runs" VALUES('run_663ecb2afc844cf82f0af28d20ecd',1,'{"position":1,"name":"load","type":"http","status":"completed","input":{"method":"GET","url":"http://stock.invalid/orders/A1 (inventory)","body":null},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}},"error":null,"withheld":false,"operation":"op_663ecb2afc844cf82f0af28d20ecd_6ba9f7875deb","started_at":1798718121.5542142,"finished_at":1798718121.584383}');
INSERT INTO "step_runs" VALUES('run_663ecb2afc844cf82f0af28d20ecd',2,'{"position":2,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Charge and ship order A1?\n\nThe order comes to 4200 cents.","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"ann, bob"},"error":null,"withheld":false,"operation":null,"started_at":1798718121.584383,"finished_at":1798718121.7353241}');
INSERT INTO "step_runs" VALUES('run_663ecb2afc844cf82f0af28d20ecd',3,'{"position":3,"name":"reserve","type":"http","status":"completed","input":{"method":"POST","url":"http://stock.invalid/reservations (inventory)","body":"{\n  \"order\": \"A1\"\n}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Thu, 31 Dec 2026 11:55:21 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"id":"r1"}},"error":null,"withheld":false,"operation":"op_663ecb2afc844cf82f0af28d20ecd_701f2e8d384a","started_at":1798718121.7353241,"finished_at":1798718121.778442}');
INSERT INTO "step_runs" VALUES('run_663ecb2d94635b02babd2b4e6612c',1,'{"position":1,"name":"look_up","type":"http","status":"completed","input":{"method":"GET","url":"http://fleet.invalid/hosts/web-1 (fleet)","body":null},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"role":"web"}},"error":null,"withheld":false,"operation":"op_663ecb2d94635b02babd2b4e6612c_82393fa434ad","started_at":1798718124.279325,"finished_at":1798718124.3047006}');
INSERT INTO "step_runs" VALUES('run_663ecb2db23e820ae5dbf8dfa73b6',1,'{"position":1,"name":"load","type":"http","status":"completed","input":{"method":"GET","url":"http://stock.invalid/orders/A2 (inventory)","body":null},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"15","date":"Thu, 31 Dec 2026 11:55:24 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"cents":4200}},"error":null,"withheld":false,"operation":"op_663ecb2db23e820ae5dbf8dfa73b6_6ba9f7875deb","started_at":1798718124.4016144,"finished_at":1798718124.4203763}');
CREATE TABLE switches (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "switches" VALUES('policies','{"default":"e186bf912fe205b967c5a7ec5e7e8b69da91c800dd898a7d22c5908ab0622e5b None None","trial":"b722e5412d0fc3c4a0e47c6b303ddc999d14e1501aab93f02abec3c01e91b37f None None","payments":"67b383efd9c97b2447fa9eee5c731b67ec9cabc9809e0b07ee075a029b38ccc4 None None","on-call":"1762dc5fcf93bf7f54ba298f4420ade94a16d21626091d4d64fbdb5221a4419d None None"}');
CREATE TABLE windows (
	name TEXT NOT NULL, 
	times TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "windows" VALUES('wecom:bob','[1798718121.6147244,1798718121.6402574,1798718123.9516006,1798718124.0884337,1798718124.119749,1798718124.159673,1798718124.1845565,1798718124.2236729,1798718124.24789,1798718124.3239343,1798718124.3439524,1798718124.376632,1798718124.4385412,1798718124.4639063]');
INSERT INTO "windows" VALUES('robot wecom-chat:wrops','[1798718121.6162052,1798718121.6365252,1798718123.9516792,1798718124.0886786,1798718124.109444,1798718124.1599195,1798718124.1843426,1798718124.2239199,1798718124.2476702,1798718124.3241594,1798718124.3401196,1798718124.3768642,1798718124.391978,1798718124.4387596,1798718124.4565697]');
INSERT INTO "windows" VALUES('wecom:ann','[1798718123.951354]');
CREATE TABLE work (
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	owner BIGINT, 
	attempts INTEGER NOT NULL, 
	wanted_at DOUBLE, 
	PRIMARY KEY (kind, subject)
);
INSERT INTO "work" VALUES('request','req_663ecb2d58a86baf3fd45cb9e0be3','request',1.79880452403382325174e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2d61e5835a25350f3727a4f','request',1.79880452407127094265e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2d733dde1177ba996525086','request',1.79880452414016914373e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2d830a2920b7fafa735fa8f','request',1.7988045242074925899e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2d9ae991103ac8c29df6570','request',1.79872172430470061302e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2da992f5675a97133aadb63','request',1.79873252436510586735e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('request','req_663ecb2db728080c3d19896005e95','request',1.79880452442037630077e+09,NULL,0,NULL);
CREATE INDEX audit_by_run ON audit (run_id, seq);
CREATE INDEX cases_by_run ON cases (run_id);
CREATE INDEX cases_by_state ON cases (state, opened_at);
CREATE INDEX delegations_by_end ON delegations (ends_at);
CREATE INDEX deliveries_by_request ON deliveries (request_id);
CREATE INDEX failed_deliveries ON deliveries (request_id) WHERE state = 'failed';
CREATE INDEX operations_by_run ON operations (run_id);
CREATE INDEX pending_requests_by_policy ON requests (policy, id) WHERE state = 'pending';
CREATE UNIQUE INDEX requests_by_run ON requests (run_id, version);
CREATE INDEX live_runs ON runs (id) WHERE finished_at IS NULL;
CREATE INDEX unsuccessful_runs ON runs (id) WHERE outcome <> 'succeeded';
CREATE INDEX live_runs_by_caller ON runs (started_by) WHERE finished_at IS NULL;
CREATE INDEX live_runs_by_group ON runs (concurrency_key) WHERE concurrency_key IS NOT NULL AND finished_at IS NULL;
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_to_prune ON runs (finished_at, id) WHERE finished_at IS NOT NULL AND pruned_at IS NULL;
CREATE INDEX runs_by_workflow ON runs (workflow_id, id);
CREATE INDEX sessions_by_person ON sessions (person);
CREATE INDEX sign_in_trips_by_age ON sign_in_trips (began_at);
CREATE INDEX nonces_by_age ON nonces (used_at);
CREATE INDEX work_by_due_time ON work (due_at);
CREATE INDEX work_by_owner ON work (owner) WHERE owner IS NOT NULL;
COMMIT;
