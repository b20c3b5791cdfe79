import { writtenKinds } from './record.ts';
import { tolerate } from '../kube/api-error.ts';
import { connect } from '../cli/shared/connect.ts';
import { remark } from '../cli/shared/output.ts';
import type { PreviewInvocation } from '../cli/preview/command.ts';
import { requireRights } from './objects.ts';
import { DEFAULT_NAME, deploymentNamed, describePreview, findRecord, noSuchPreview } from './records.ts';
import { rightsToEnd, sweep, tearDown } from './teardown.ts';

export async function end({ values, operands }: PreviewInvocation): Promise<void> {
  const deployment = deploymentNamed(operands);
  const { client, namespace } = connect(values);
  const wanted = { namespace, deployment, name: values.name };
  const record = await findRecord(client, wanted);
  const preview = record ?? { ...wanted, name: values.name ?? DEFAULT_NAME };
  if (record) {
    await requireRights(client, rightsToEnd(record));
    await tearDown(client, record, values);
  } else {
    // Someone may have deleted the record by hand. The rest can still be found by its label.
    let count = 0;
    for (const kind of writtenKinds)
      count += (await sweep(client, preview, [{ kind, namespace }]).catch(tolerate(403))) ?? 0;
    if (count === 0) throw noSuchPreview(wanted);
  }
  remark(`Ended ${describePreview(preview)}.`);
}
