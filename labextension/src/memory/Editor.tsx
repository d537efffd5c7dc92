import { closeIcon } from '@jupyterlab/ui-components';
import React, { type KeyboardEvent, useEffect, useId, useRef, useState } from 'react';
import { IconButton, MainButton, TextButton } from '../panel/parts';
import type { RowProps } from './Row';

/** A memory's text and data files, edited where it stands in the list. */
export function Editor({ link, files, file, topic, onClose }: RowProps & { onClose(): void }) {
  const saved = topic.texts.join('\n');
  const [began] = useState({ text: saved, data: topic.data });
  const [text, setText] = useState(saved);
  const [data, setData] = useState(topic.data);
  const [path, setPath] = useState('');
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);
  const isRewritten = text !== began.text || topic.texts.length > 1;
  const isOvertaken = isRewritten && saved !== began.text;

  async function save() {
    if (!text.trim()) {
      return link.tell({ kind: 'error', text: 'A memory needs some words. Or forget it.' });
    }
    const tied = path.trim() ? [...data, path.trim()] : data;
    const given = {
      file,
      version: topic.version,
      text: isRewritten && !topic.isCut ? text : '',
      data: tied === began.data ? undefined : tied,
    };
    if (await link.act('Save', 'revise', given)) {
      onClose();
    }
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === 'Escape') {
      onClose();
    } else if (event.key === 'Enter' && !event.shiftKey && !event.nativeEvent.isComposing) {
      event.preventDefault();
      void save();
    }
  }

  return (
    <div className="ctx-MemoryEditor">
      <textarea
        ref={box}
        aria-label="The memory’s text"
        readOnly={topic.isCut}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
      />
      {topic.isCut && <p className="ctx-mod-quiet">A text this long is edited in its file.</p>}
      {isOvertaken && (
        <div className="ctx-Banner" data-kind="waiting">
          It has changed since you began. Saving replaces this:
          <blockquote>{saved}</blockquote>
        </div>
      )}
      {data.map((name) => (
        <div key={name} className="ctx-Memory-foot">
          <code>{name}</code>
          <IconButton
            icon={closeIcon}
            label={`Untie from ${name}`}
            onClick={() => setData(data.filter((each) => each !== name))}
          />
        </div>
      ))}
      <PathInput {...{ files, path, setPath, onKeyDown }} />
      <div className="ctx-MemoryEditor-buttons">
        <MainButton label="Save" onClick={save} />
        <TextButton label="Cancel" onClick={onClose} />
        <TextButton label="Open its file" onClick={() => files.open(file)} />
      </div>
    </div>
  );
}

function PathInput(props: {
  files: RowProps['files'];
  path: string;
  setPath(path: string): void;
  onKeyDown(event: KeyboardEvent): void;
}) {
  const { files, path } = props;
  const directory = path.slice(0, path.lastIndexOf('/') + 1);
  const [offered, setOffered] = useState<string[]>([]);
  useEffect(() => void files.completions(directory).then(setOffered), [files, directory]);
  const list = useId();
  return (
    <>
      <input
        className="jp-mod-styled"
        placeholder="Tie to a data file"
        aria-label="Tie to a data file"
        title="You are warned when that file changes"
        list={list}
        value={path}
        onChange={(event) => props.setPath(event.target.value)}
        onKeyDown={props.onKeyDown}
      />
      <datalist id={list}>
        {offered.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
    </>
  );
}
