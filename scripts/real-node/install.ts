// Installs the chart in a kept cluster, for trying things by hand: ENTER npx tsx scripts/real-node/install.ts [JSON]
import { Api } from '../control-plane/api.ts';
import { enteredCluster } from './cluster.ts';
import { Release } from './release.ts';

const cluster = enteredCluster();
const api = new Api(cluster);
await new Release(cluster, api, 'swell', 'default').install(JSON.parse(process.argv[2] ?? '{}'));
api.close();
console.log('swell is running in the namespace swell.');
